#include <gtest/gtest.h>

#include <future>
#include <thread>

#include "tests/unit/profile/test_profiles.h"
#include "userspace/agent/live_profiles.h"
#include "userspace/base/clock.h"
#include "userspace/net/server/listen_address.h"
#include "userspace/profile/window_assembler.h"

namespace everflame {
namespace {

TEST(ListenAddress, ReadsWhatItWrites) {
  for (const char* text : {"127.0.0.1:7979", "[::1]:0", "localhost:65535"}) {
    EXPECT_EQ(ListenAddress::Parse(text).value().ToString(), text);
  }
  EXPECT_EQ(ListenAddress::Parse("[::1]:80").value().host, "::1");
  EXPECT_EQ(ListenAddress::Parse(":80").value().host, "0.0.0.0");
}

TEST(ListenAddress, NeedsAHostAndAPort) {
  for (const char* text : {"", "7979", "localhost", "localhost:", "a:65536", "a:-1", "[::1]",
                           "[]:80", "[::1:80", "[[::1]]:80"}) {
    EXPECT_TRUE(absl::IsInvalidArgument(ListenAddress::Parse(text).status())) << text;
  }
  EXPECT_FALSE(ListenAddress::Parse(std::string("127.0.0.1") + '\0' + "a:80").ok());
}

TEST(IsLoopbackAuthority, IsNotFooledByNamesThatResembleIt) {
  for (const char* host :
       {"localhost", "localhost:", "localhost:1", "127.9.9.9:1", "[::1]", "[::1]:1"}) {
    EXPECT_TRUE(IsLoopbackAuthority(host)) << host;
  }
  for (const char* host : {"", "0.0.0.0:1", "[::]:1", "127.0.0.1.test", "localhost.test:1",
                           "localhost:a", "localhost:1@a.test", "[::1]:65536"}) {
    EXPECT_FALSE(IsLoopbackAuthority(host)) << host;
  }
  EXPECT_FALSE(IsLoopbackAuthority(std::string("127.0.0.1") + '\0' + ".test"));
}

// Process "a" has `cpu_ns`, and process "b" a hundred times that.
ProfileBatch BatchOf(int64_t cpu_ns, uint64_t last_cut, bool ends_window = false) {
  return {std::make_shared<const Profile>(MakeProfile(
              {{"f", {cpu_ns}, {{"process", "a"}}}, {"f", {100 * cpu_ns}, {{"process", "b"}}}})),
          {},
          last_cut,
          ends_window};
}

// A request on a thread of its own. The constructor returns once it has asked for `cuts` cuts.
struct Request {
  Request(LiveProfiles& live, int64_t duration_ns)
      : result(std::async(std::launch::async, [this, &live, duration_ns] {
          return live.Collect(
              duration_ns, Selector::Parse(R"(process="a")").value(), [this] { return ++last_cut; },
              [this] { return gone.load(); });
        })) {
    AwaitCut(1);
  }

  void AwaitCut(uint64_t cut) const {
    while (last_cut < cut) std::this_thread::yield();
  }

  std::atomic<uint64_t> last_cut = 0;
  std::atomic<bool> gone = false;
  std::future<absl::StatusOr<Profile>> result;
};

TEST(LiveProfiles, AnswersWithTheSelectedSamplesBetweenItsTwoCuts) {
  LiveProfiles live;
  Request request(live, kMillisecond);
  for (const ProfileBatch& batch : {BatchOf(1, 0), BatchOf(2, 1), BatchOf(4, 1)}) live.Add(batch);
  request.AwaitCut(2);
  for (const ProfileBatch& batch : {BatchOf(8, 2), BatchOf(16, 2)}) live.Add(batch);
  EXPECT_EQ(TotalOf(request.result.get().value(), 0), 4 + 8);
}

TEST(LiveProfiles, RefusesReadersBeyondItsLimitAndGivesTheOthersWhatThereIsOnClosing) {
  LiveProfiles live;
  const auto status_of_another = [&] { return live.Collect(1, {}, [] { return 1; }).status(); };
  std::list<Request> requests;
  while (requests.size() < LiveProfiles::kMaxReaders) requests.emplace_back(live, 60 * kSecond);
  EXPECT_TRUE(absl::IsResourceExhausted(status_of_another()));

  live.Add(BatchOf(1, 1));
  live.Add(BatchOf(2, 1));
  live.Close();
  for (Request& request : requests) EXPECT_EQ(TotalOf(request.result.get().value(), 0), 2);
  EXPECT_TRUE(absl::IsUnavailable(status_of_another()));
}

TEST(LiveProfiles, StopsWaitingForAClientThatHasLeft) {
  LiveProfiles live;
  Request before_first_cut(live, 600 * kSecond);
  before_first_cut.gone = true;
  EXPECT_TRUE(absl::IsCancelled(before_first_cut.result.get().status()));

  Request midway(live, 600 * kSecond);
  for (const ProfileBatch& batch : {BatchOf(1, 1), BatchOf(2, 1)}) live.Add(batch);
  midway.gone = true;
  EXPECT_TRUE(absl::IsCancelled(midway.result.get().status()));
}

TEST(LiveProfiles, EndsAProfileThatOutgrowsItsLimitAndSaysSo) {
  LiveProfiles live(/*max_bytes=*/1);
  Request request(live, 600 * kSecond);
  for (const ProfileBatch& batch : {BatchOf(1, 1), BatchOf(2, 1), BatchOf(4, 1)}) live.Add(batch);
  const Profile profile = request.result.get().value();
  EXPECT_EQ(TotalOf(profile, 0), 2);
  EXPECT_NE(profile.comments.at(0).find("ends early"), std::string::npos);
}

TEST(WindowAssembler, GivesSinksWholeWindowsHoweverTheyWereCut) {
  struct Totals final : Sink {
    void Consume(std::shared_ptr<const Profile> window) override {
      seen.push_back(TotalOf(*window, 0));
    }
    std::vector<int64_t> seen;
  } first, second;
  WindowAssembler windows({&first, &second});
  for (const ProfileBatch& batch : {BatchOf(1, 0, true), BatchOf(2, 1), BatchOf(4, 2),
                                    BatchOf(1, 2, true), BatchOf(3, 2, true), BatchOf(9, 3)}) {
    windows.Add(batch);
  }
  EXPECT_EQ(first.seen, (std::vector<int64_t>{101, 707, 303}));
  EXPECT_EQ(second.seen, first.seen);
}

}  // namespace
}  // namespace everflame
