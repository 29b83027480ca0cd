#include "userspace/metadata/kubernetes/pod_watcher.h"

#include <fstream>

#include "tests/unit/metadata/scripted_api_server.h"
#include "tests/unit/metadata/test_pods.h"

namespace everflame {
namespace {

using Response = ScriptedApiServer::Response;
using testing::AllOf;
using testing::HasSubstr;

Response ListResponse(int version, const std::string& items, const std::string& next_page = "") {
  return {fmt::format(R"({{"metadata":{{"resourceVersion":"{}","continue":"{}"}},"items":[{}]}})",
                      version, next_page, items)};
}

std::string EventLine(const std::string& type, const std::string& name, int version) {
  return fmt::format("{{\"type\":\"{}\",\"object\":{}}}\n", type,
                     PodJson(name, fmt::format(R"("resourceVersion":"{}")", version)));
}

auto IsList() { return HasSubstr("limit=500&resourceVersion=0 "); }
auto IsWatchFrom(int version) {
  return AllOf(HasSubstr("watch=1"), HasSubstr(fmt::format("&resourceVersion={} ", version)));
}

class WatchedPods : public WithDirectory {
 protected:
  void Start(std::deque<Response> responses) {
    watcher_.reset();
    server_.emplace(std::move(responses));
    pods_ = std::make_shared<PodDirectory>();
    options_.data_directory = options_.log_directory = directory_;
    options_.requests.schema.node_name = "node-1";
    options_.requests.read_access = [this] {
      return ApiAccess{.server = server_->url(), .token = fmt::format("token-{}", ++tokens_)};
    };
    options_.on_started = [this](const PodStart&) { ++starts_; };
    watcher_.emplace(options_, pods_);
  }
  void TearDown() override { watcher_.reset(); }

  static void Await(const std::function<bool()>& condition) {
    for (int tries = 0; tries < 12'000 && !condition(); ++tries) usleep(5000);
    ASSERT_TRUE(condition());
  }
  std::vector<std::string> AwaitRequests(size_t count) const {
    Await([&] { return server_->requests().size() >= count; });
    std::vector<std::string> requests = server_->requests();
    requests.resize(count);
    return requests;
  }
  std::string NameOf(const std::string& uid) const {
    return std::string(pods_->Resolve({.pod_uid = uid}).Value("pod"));
  }

  PodWatcher::Options options_;
  std::optional<ScriptedApiServer> server_;
  std::shared_ptr<PodDirectory> pods_;
  std::optional<PodWatcher> watcher_;
  int tokens_ = 0;
  std::atomic<int> starts_ = 0;
};

TEST_F(WatchedPods, AreListedByPageAndWatchedFromTheLatestVersion) {
  Start({ListResponse(5, PodJson("a"), "x/y="),
         ListResponse(5, PodJson("b")),
         {EventLine("ADDED", "c", 6) + "{\"type\":3}\n" + EventLine("DELETED", "a", 7)},
         {R"({"type":"BOOKMARK","object":{"metadata":{"resourceVersion":"9"}}})"}});

  const std::vector<std::string> requests = AwaitRequests(5);
  EXPECT_THAT(requests, testing::ElementsAre(IsList(), HasSubstr("&continue=x%2Fy%3D "),
                                             IsWatchFrom(5), IsWatchFrom(7), IsWatchFrom(9)));
  EXPECT_THAT(requests, testing::Each(HasSubstr("pods?fieldSelector=spec.nodeName%3Dnode-1&")));
  EXPECT_EQ(pods_->live_pods(), 2);
  EXPECT_EQ(NameOf("a") + NameOf("b") + NameOf("c"), "abc");
  EXPECT_EQ(watcher_->report().discarded["malformed"], 1);
}

TEST_F(WatchedPods, AreListedAgainAfterEitherKindOf410) {
  Start({ListResponse(5, PodJson("a")),
         {.body = R"({"type":"ERROR","object":{"kind":"Status","code":410}})", .stays_open = true},
         ListResponse(8, PodJson("stale"), "more"),
         {.status = 410},
         ListResponse(9, PodJson("b"))});

  EXPECT_THAT(AwaitRequests(6),
              testing::ElementsAre(IsList(), IsWatchFrom(5), IsList(), HasSubstr("continue"),
                                   IsList(), IsWatchFrom(9)));
  EXPECT_EQ(pods_->live_pods(), 1);
  EXPECT_EQ(NameOf("a") + NameOf("b") + NameOf("stale"), "ab");
  EXPECT_EQ(watcher_->report().requests["expired"], 2);
}

TEST_F(WatchedPods, ResumeWithAFreshTokenAfterARefusal) {
  Start({ListResponse(5, PodJson("a")), {.status = 401}, {.stays_open = true}});

  EXPECT_THAT(AwaitRequests(3)[2], AllOf(IsWatchFrom(5), HasSubstr("Bearer token-3\r\n")));
  Await([&] { return watcher_->report().connected; });
  EXPECT_EQ(watcher_->report().requests["denied"], 1);
}

TEST_F(WatchedPods, AreListedAgainIfTheirVersionKeepsFailing) {
  const Response error{R"({"type":"ERROR","object":{"code":504,"message":"Too large version"}})"};
  Start({ListResponse(5, PodJson("a")), error, error, error, ListResponse(2, PodJson("b"))});

  EXPECT_THAT(AwaitRequests(6), testing::ElementsAre(IsList(), IsWatchFrom(5), IsWatchFrom(5),
                                                     IsWatchFrom(5), IsList(), IsWatchFrom(2)));
}

TEST_F(WatchedPods, ThatRunAreNotCrowdedOutByFailedOnes) {
  std::string items;
  for (size_t i = 0; i < PodDirectory::kMaxPods; ++i) {
    items += PodJson(std::to_string(i), "", R"("phase":"Failed")") + ",";
  }
  Start({ListResponse(5, items + PodJson("listed", kOptOutJson)), {EventLine("ADDED", "new", 6)}});

  AwaitRequests(3);
  EXPECT_TRUE(pods_->Resolve({.pod_uid = "listed"}).opted_out);
  EXPECT_EQ(NameOf("new"), "new");
}

TEST_F(WatchedPods, AreListedAgainAfterSilenceAndSurviveAListThatIsCutShort) {
  options_.requests.silence_timeout_ns = kSecond;
  Start({ListResponse(5, PodJson("a")),
         {.stays_open = true},
         {R"({"metadata":{"resourceVersion":"6"},"items":[)" + PodJson("b")}});

  EXPECT_THAT(AwaitRequests(4).back(), IsList());
  EXPECT_EQ(pods_->live_pods(), 1);
  EXPECT_EQ(NameOf("a") + NameOf("b"), "a");
  EXPECT_FALSE(watcher_->report().connected);
}

TEST_F(WatchedPods, OfAQuietClusterCountAsConnected) {
  options_.requests.silence_timeout_ns = kSecond;
  Start({ListResponse(5, PodJson("a")), {.stays_open = true}});

  EXPECT_THAT(AwaitRequests(3).back(), IsList());
  EXPECT_TRUE(watcher_->report().connected);
  EXPECT_EQ(watcher_->report().requests["timeout"], 0);
}

TEST_F(WatchedPods, AreNotAskedForBeforeRetryAfterNorListedAgain) {
  const Response busy{.status = 429, .headers = "Retry-After: 1\r\n"};
  const int64_t start_ns = MonotonicNs();
  Start({ListResponse(5, PodJson("a")), busy, busy, busy});

  EXPECT_THAT(AwaitRequests(5).back(), IsWatchFrom(5));
  EXPECT_GE(MonotonicNs() - start_ns, 3 * kSecond);  // The usual pauses come to less than 2 s.
}

TEST_F(WatchedPods, HaveTheNamesOfTheirLogsWhileTheApiServerIsAway) {
  const std::string id(kContainerIdDigits, 'a');
  std::filesystem::create_directories(directory_ + "/pods/shop_web-1_u1");
  std::filesystem::create_directories(directory_ + "/containers");
  std::ofstream(directory_ + "/containers/web-1_shop_side-car-" + id + ".log").flush();
  Start(std::deque<Response>(50, {.status = 503}));

  Await([&] { return pods_->live_pods() == 1; });
  EXPECT_THAT(
      pods_->Resolve({.pod_uid = "u1", .container_id = id}).values,
      testing::ElementsAre(testing::Pair("container", "side-car"),
                           testing::Pair("namespace", "shop"), testing::Pair("pod", "web-1")));
  Await([&] {
    return pods_->Resolve({.pod_uid = "u1"}).annotations == PodLabels::Annotations::kUnavailable;
  });
  std::filesystem::remove(directory_ + "/pods/shop_web-1_u1");
  Await([&] { return pods_->live_pods() == 0; });
  EXPECT_EQ(NameOf("u1"), "web-1");
}

TEST_F(WatchedPods, KeepTheirOptOutAndAreNotTimedAgainAfterARestart) {
  const Response list = ListResponse(
      5, PodJson("a", kOptOutJson, StatusJson(true)) + "," + PodJson("b", "", StatusJson(true)));
  std::ofstream(directory_ + "/" + PodJournal::kFileName) << "everflame-pods 1\nend\n";
  Start({list});
  AwaitRequests(2);
  EXPECT_EQ(starts_, 1);

  Start({});
  EXPECT_TRUE(pods_->Resolve({.pod_uid = "a"}).opted_out);
  AwaitRequests(1);

  Start({list});
  AwaitRequests(2);
  EXPECT_EQ(starts_, 1);
}

}  // namespace
}  // namespace everflame
