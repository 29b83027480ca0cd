// The exporters, given made-up windows that reach the stores' limits.
#include "exporters/push/pushers.h"
#include "tests/stores/stand_in.h"
#include "tests/unit/profile/test_profiles.h"

namespace everflame::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

class Protocols : public ScratchTest {
 protected:
  void Start(const std::string& stand_in_arguments, int64_t window_ns = kSecond) {
    stand_in_.emplace(stand_in_arguments);
    const StoreLabels labels = {{"instance", "host"}};
    for (const auto& protocol : {PyroscopeProtocol, ParcaProtocol, OtlpProtocol}) {
      ASSERT_TRUE(
          pushers_.Add(protocol(labels), {.url = stand_in_->url(), .timeout_ns = 60 * kSecond})
              .ok());
    }
    pushers_.UseStepsIfWanted(window_ns);
    pushers_.Start();
  }

  void Push(const std::vector<TestSample>& samples) {
    Profile window = MakeProfile(samples, {{"cpu", "nanoseconds"},
                                           {"offcpu", "nanoseconds"},
                                           {"alloc_space", "bytes"},
                                           {"inuse_toys", "toys", /*is_level=*/true}});
    window.start_unix_ns = UnixNs();
    window.duration_ns = 10 * kSecond;
    window.period = 10;
    pushers_.Consume(std::make_shared<const Profile>(std::move(window)));
  }

  // Pushes one service with so many functions, and expects all their time to arrive.
  void ExpectToArrive(int functions, size_t name_bytes) {
    std::vector<TestSample> samples;
    samples.reserve(functions);
    for (int i = 0; i < functions; ++i) {
      samples.push_back(
          {fmt::format("main;f{:0{}}", i, name_bytes), {20}, {{"service_name", "a"}}});
    }
    Push(samples);
    for (const std::string& store : kProfileStores) {
      EXPECT_TRUE(Eventually([&] { return stand_in_->Total(store, ".") >= 20 * functions; }));
    }
    pushers_.Stop();
    for (const std::string& store : kProfileStores) {
      EXPECT_EQ(stand_in_->Total(store, "."), 20 * functions) << store;
    }
    StandIn::ExpectThatPprofOpensEverything();
  }

  std::optional<StandIn> stand_in_;
  Pushers pushers_;
};

TEST_F(Protocols, SendASeriesForEachServiceAndType) {
  Start("");
  std::string deep = "main";
  for (int i = 0; i < 1100; ++i) deep += ";again";
  const auto labels = [](const char* tid, const char* state) {
    return std::map<std::string, std::string>{
        {"service_name", "a"}, {"pid", "7"},
        {"tid", tid},          {"thread", tid + std::string("t")},
        {"pod", "p"},          {"state", state},
        {"activity", "app"},   {"syscall", "read"}};
  };
  Push({{"main@/bin/a;other;work@/lib/w", {105}, labels("1", "running")},
        {"main@/bin/a;work@/lib/w", {195, 0, 64}, labels("2", "running")},
        {deep + ";wait", {0, 50}, labels("3", "lock")},
        {"other", {0, 5}, {{"service_name", "\xff" + std::string(3000, 'b')}}}});
  pushers_.Stop();

  const auto summary = [&](const std::string& store) {
    Names lines;
    for (const auto& row : stand_in_->StoredBy(store, "service_name=a")) {
      lines.insert(fmt::format("{} {} {}", row.labels, row.leaf, row.value));
    }
    EXPECT_EQ(stand_in_->Responses(store).size(), store == "pyroscope" ? 4 : 1) << store;
    EXPECT_EQ(stand_in_->DistinctResponses(store), Names{"200"}) << store;
    return lines;
  };
  const std::string a = ",instance=host,pod=p,service_name=a,type=";
  const Names pprofs = {
      "__name__=process_cpu" + a + "cpu:nanoseconds:cpu:nanoseconds;activity=app work 300",
      "__name__=off_cpu" + a + "off_cpu:nanoseconds::;state=lock wait 50",
      "__name__=memory" + a + "alloc_space:bytes:space:bytes;activity=app work 64"};
  EXPECT_EQ(summary("pyroscope"), pprofs);
  const std::string app = ",activity=app" + a;
  EXPECT_EQ(summary("parca"),
            (Names{"__name__=process_cpu" + app + "cpu:nanoseconds:cpu:nanoseconds; work 300",
                   "__name__=off_cpu,instance=host,pod=p,service_name=a,state=lock,"
                   "type=off_cpu:nanoseconds:off_cpu:nanoseconds; wait 50",
                   "__name__=memory" + app + "alloc_space:bytes:space:bytes; work 64"}));
  const std::string resource = "host.name=host,k8s.pod.name=p,service_name=a,type=";
  EXPECT_EQ(summary("otlp"),
            (Names{resource + "samples:count:cpu:nanoseconds;activity=app work 300",
                   resource + "off_cpu:nanoseconds::;state=lock wait 50",
                   resource + "alloc_space:bytes:memory:bytes;activity=app work 64"}));
  StandIn::ExpectThatPprofOpensEverything();
}

TEST_F(Protocols, SendALevelThatTheSchemaLacksAsASnapshot) {
  Start("");
  Push({{"main", {0, 0, 0, 12}, {{"service_name", "a"}}}});
  pushers_.Stop();

  for (const std::string& store : kProfileStores) {
    const auto stored = stand_in_->StoredBy(store, "type=inuse_toys:toys:");
    ASSERT_EQ(stored.size(), 1) << store;
    EXPECT_EQ(stored[0].duration_ns, 0);
    EXPECT_EQ(stored[0].value, 12);
  }
  StandIn::ExpectThatPprofOpensEverything();
}

TEST_F(Protocols, SplitAProfileOfManySamples) {
  Start("");
  ExpectToArrive(16'001, 1);
}

TEST_F(Protocols, SplitALargeProfileBeforePyroscopeHasToAsk) {
  Start("");
  ExpectToArrive(600, 4000);
  EXPECT_EQ(stand_in_->DistinctResponses("pyroscope"), Names{"200"});
  EXPECT_EQ(stand_in_->DistinctResponses("otlp"), Names{"200"});
  EXPECT_EQ(stand_in_->DistinctResponses("parca"), (Names{"200", "429"}));  // With no reason given.
}

TEST_F(Protocols, SplitAgainOn413) {
  Start("--max-bytes 20000 --too-large 413");
  ExpectToArrive(500, 100);
  EXPECT_EQ(stand_in_->DistinctResponses("parca"), (Names{"200", "413"}));
}

TEST_F(Protocols, SplitAgainOnA429ThatSpeaksOfSize) {
  Start("--max-bytes 20000 --too-large '429 request too large'");
  ExpectToArrive(500, 100);
}

TEST_F(Protocols, SendOnlyTheRefusedSeriesAgainAndHoldUpNoOther) {
  std::ofstream("refused") << "resource_exhausted =poor\ninvalid_argument =bad\n";
  Start("--pyroscope-otlp");
  const auto total = [&](const char* store, const std::string& service) {
    return stand_in_->Total(store, "service_name=" + service);
  };
  for (const int windows : {1, 2, 3}) {
    Push({{"main", {10, 10}, {{"service_name", "bad"}}},
          {"main", {10, 10}, {{"service_name", "good"}}},
          {"main", {1, 19}, {{"service_name", "poor"}}}});
    for (const char* store : {"pyroscope", "otlp"}) {
      ASSERT_TRUE(Eventually([&] { return total(store, "good") >= 20 * windows; })) << store;
    }
  }
  Output("rm refused");
  for (const char* store : {"pyroscope", "otlp"}) {
    EXPECT_TRUE(Eventually([&] { return total(store, "poor") >= 60; })) << store;
  }
  pushers_.Stop();

  for (const char* store : {"pyroscope", "otlp"}) {
    EXPECT_EQ(total(store, "good"), 60) << store;
    EXPECT_EQ(total(store, "poor"), 60) << store;
    EXPECT_EQ(total(store, "bad"), 0) << store;
  }
}

TEST_F(Protocols, WaitForAStoreThatHangsInsteadOfSendingItCopies) {
  const StandIn plain("");
  const StandIn grpc("--grpc");
  for (const auto& [protocol, url] :
       {std::pair{PyroscopeProtocol({}), plain.url()}, {ParcaProtocol({}), grpc.url()}}) {
    ASSERT_TRUE(pushers_.Add(protocol, {.url = url, .timeout_ns = 2 * kSecond}).ok());
  }
  pushers_.KeepQueuesIn(".");
  for (const StandIn* stand_in : {&plain, &grpc}) stand_in->Signal(SIGSTOP);
  Push({{"main", {1}, {{"service_name", "a"}}}});
  pushers_.Start();
  ASSERT_TRUE(Eventually([] { return Shell("ls push-queue/*/sending | grep -c .").out == "2\n"; }));
  Push({{"main", {10}, {{"service_name", "b"}}}});
  // Later windows reach the disk while the first request is still open.
  ASSERT_TRUE(Eventually([] { return Shell("ls push-queue/*/*.request | wc -l").out == "2\n"; }));
  Output("sleep 5");
  for (const StandIn* stand_in : {&plain, &grpc}) stand_in->Signal(SIGCONT);

  for (const char* store : {"pyroscope", "parca"}) {
    EXPECT_TRUE(Eventually([&] { return plain.Total(store, "service_name=b") > 0; })) << store;
    EXPECT_EQ(plain.Total(store, "."), 11) << store;
  }
}

TEST_F(Protocols, SendTwoCopiesAtMostToAStoreThatIsTooSlow) {
  const StandIn stand_in("keep-and-hang keep-and-hang 200");
  ASSERT_TRUE(pushers_.Add(ParcaProtocol({}), {.url = stand_in.url(), .timeout_ns = kSecond}).ok());
  pushers_.Start();
  Push({{"main", {1}, {{"service_name", "a"}}}});
  Push({{"main", {10}, {{"service_name", "b"}}}});

  EXPECT_TRUE(Eventually([&] { return stand_in.Total("parca", "service_name=b") > 0; }));
  EXPECT_EQ(stand_in.Total("parca", "."), 12);
}

TEST_F(Protocols, GivePyroscopeAProfileForEachStepOfGrafana) {
  Start("", /*window_ns=*/10 * kSecond);
  int64_t start_ns = UnixNs() - 60 * kSecond;
  for (const int64_t seconds : {10, 5, 5, 10, 2}) {
    Profile batch = MakeProfile({{"main", {seconds}, {{"service_name", "a"}}}});
    batch.start_unix_ns = std::exchange(start_ns, start_ns + seconds * kSecond);
    batch.duration_ns = seconds * kSecond;
    pushers_.AddBatch(batch);
  }
  Push({{"main", {10}, {{"service_name", "a"}}}});
  pushers_.Stop();

  const auto value = [](double v) { return testing::Field(&StandIn::Stored::value, v); };
  EXPECT_THAT(stand_in_->StoredBy("pyroscope"),
              testing::ElementsAre(value(15), value(15), value(2)));
  EXPECT_THAT(stand_in_->StoredBy("parca"), testing::ElementsAre(value(10)));
}

TEST_F(Protocols, MakeAReceiverOfOlderOtlpFailRatherThanMisread) {
  Start("--old-otlp");
  Push({{"main", {0, 8 * kSecond}, {{"service_name", "a"}, {"state", "lock"}}}});
  pushers_.Stop();

  EXPECT_THAT(stand_in_->DistinctResponses("otlp"), testing::ElementsAre(HasSubstr("link")));
}

TEST_F(Protocols, GiveUpOnAHungStoreWhenStopping) {
  Start("hang");
  Push({{"main", {10}, {{"service_name", "a"}}}});
  const int64_t start_ns = MonotonicNs();
  pushers_.Stop();

  EXPECT_LT(MonotonicNs() - start_ns, 30 * kSecond);  // Not ended by the request's own timeout.
  EXPECT_EQ(stand_in_->DistinctResponses("pyroscope"), Names{"hang"});
}

TEST_F(Protocols, RemoteWriteSortsLabelsSplitsAndMarksSeriesThatEndAsStale) {
  const StandIn stand_in("--max-bytes 20000 --too-large 413");
  std::string page = "# TYPE kept gauge\nkept{z=\"1\",env=\"own\",Empty=\"\",A=\"\\\"\"} 2.5\n";
  std::string ending;
  for (int i = 0; i < 500; ++i) ending += fmt::format("ended{{n=\"{}\"}} 1\n", i);
  const Protocol protocol = RemoteWriteProtocol({{"instance", "host"}, {"env", "prod"}},
                                                [&] { return page + std::exchange(ending, ""); });
  ASSERT_TRUE(pushers_.Add(protocol, {.url = stand_in.url()}).ok());
  pushers_.Start();
  for (const size_t windows : {1, 2, 3}) {
    Push({});
    EXPECT_TRUE(
        Eventually([&] { return stand_in.StoredBy("remote_write", "=up,").size() == windows; }));
  }
  pushers_.Stop();

  EXPECT_EQ(stand_in.DistinctResponses("remote_write"), (Names{"200", "413"}));
  EXPECT_EQ(stand_in.Total("remote_write",
                           "^A=\",__name__=kept,env=own,instance=host,job=everflame,z=1;"),
            7.5);
  const auto ended = stand_in.StoredBy("remote_write", "=ended,env=prod,");
  ASSERT_EQ(ended.size(), 1000);
  for (size_t i = 0; i < ended.size(); ++i) ASSERT_EQ(ended[i].leaf, i < 500 ? "live" : "stale");
}

class StoreAccess : public ScratchTest {
 protected:
  static Delivery PostTo(StoreClient& client) { return client.Post("", nullptr); }

  const Protocol parca_ = ParcaProtocol({});
};

TEST_F(StoreAccess, NeedsTheCustomAuthorityAndFollowsRotatedSecrets) {
  Output(
      "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=store "
      "-addext subjectAltName=IP:127.0.0.1 -keyout key -out certificate; echo first >secret");
  const StandIn stand_in("--tls certificate key");
  const auto client = [&](StoreOptions options) {
    if (options.url.empty()) options.url = stand_in.url();
    return StoreClient::Create(options, parca_).value();
  };
  EXPECT_THAT(PostTo(*client({})).problem, HasSubstr("certificate"));
  const std::string by_name =
      "https://localhost" + stand_in.url().substr(stand_in.url().rfind(':'));
  EXPECT_THAT(PostTo(*client({.url = by_name, .ca_file = "certificate"})).problem,
              HasSubstr("subject name"));

  std::ofstream("expected-headers")
      << "Authorization: Bearer second\nX-Scope-OrgID: t\nX-Team: a b";
  const auto bearer = client({.ca_file = "certificate",
                              .bearer_token_file = "secret",
                              .tenant = "t",
                              .headers = {{"X-Team", "a b"}}});
  const Delivery refused = PostTo(*bearer);
  EXPECT_EQ(refused.result, Delivery::kRejected);
  EXPECT_THAT(refused.problem, AllOf(HasSubstr("401"), HasSubstr("who is"), Not(HasSubstr("first")),
                                     Not(HasSubstr("\x1b")), Not(HasSubstr("\n"))));
  Output("rm secret");
  EXPECT_EQ(PostTo(*bearer).result, Delivery::kUnavailable);
  Output("echo second >secret");
  EXPECT_EQ(PostTo(*bearer).result, Delivery::kStored);

  Output("echo Authorization: Basic $(printf me:second | base64) >expected-headers");
  const auto basic =
      client({.ca_file = "certificate", .username = "me", .password_file = "secret"});
  EXPECT_EQ(PostTo(*basic).result, Delivery::kStored);
  const std::string with_password = "https://me:%73econd@" + stand_in.url().substr(8);
  EXPECT_EQ(PostTo(*client({.url = with_password, .ca_file = "certificate"})).result,
            Delivery::kStored);
}

TEST_F(StoreAccess, SendsManySeriesAtOnceByEveryTransport) {
  Output(
      "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=store "
      "-addext subjectAltName=IP:127.0.0.1 -keyout key -out certificate");
  std::vector<TestSample> samples;
  samples.reserve(kMaxSeriesAtOnce);
  for (size_t i = 0; i < kMaxSeriesAtOnce; ++i) {
    samples.push_back({"main", {0, 1}, {{"service_name", fmt::format("s{:03}", i)}}});
  }
  Profile window = MakeProfile(samples);
  const Protocol otlp = OtlpProtocol({});
  std::ofstream("refused") << "resource_exhausted =s077\n";
  size_t stored = 0;
  for (const std::string options :
       {"", "--grpc", "--tls certificate key", "--grpc --tls certificate key"}) {
    const StandIn stand_in("--pyroscope-otlp " + options);
    const auto client =
        StoreClient::Create(
            {.url = stand_in.url(), .ca_file = "certificate", .timeout_ns = 60 * kSecond}, otlp)
            .value();
    for (int round = 0; round < 2; ++round) {
      window.start_unix_ns = UnixNs();
      const Delivery delivery = client->PostSeries(*otlp.encode(window, SIZE_MAX).front(), nullptr);
      EXPECT_THAT(delivery.refusals.for_now, testing::ElementsAre(77))
          << options << delivery.problem;
      EXPECT_EQ(stand_in.Total("otlp", "."), stored += kMaxSeriesAtOnce - 1) << options;
    }
  }
}

TEST_F(StoreAccess, NamesTheFixForAWrongSchemeAndForAListOfUrls) {
  const StandIn stand_in("");
  const std::string with_tls = "https" + stand_in.url().substr(4);

  EXPECT_THAT(PostTo(*StoreClient::Create({.url = with_tls}, parca_).value()).problem,
              HasSubstr("try http://"));
  EXPECT_THAT(Message(StoreClient::Create({.url = "http://a:1,http://b:1"}, parca_).status()),
              HasSubstr("repeat the option"));
}

TEST_F(StoreAccess, TakesAWebPageForNoSuccess) {
  const StandIn stand_in("");
  const Delivery delivery =
      PostTo(*StoreClient::Create({.url = stand_in.url() + "/api"}, parca_).value());

  EXPECT_EQ(delivery.result, Delivery::kRejected);
  EXPECT_THAT(delivery.problem, HasSubstr("web page"));
}

TEST_F(StoreAccess, QuotesTheTextOfACollectorsError) {
  const StandIn stand_in("'500 Permanent error: no'");
  const Protocol otlp = OtlpProtocol({});
  Profile window = MakeProfile({{"main", {0, 1}, {{"service_name", "a"}}}});
  window.start_unix_ns = UnixNs();
  const auto client = StoreClient::Create({.url = stand_in.url()}, otlp).value();

  EXPECT_EQ(client->Post(otlp.encode(window, SIZE_MAX).front()->Body(), nullptr).problem,
            "HTTP 500: 500 Permanent error: no");
}

TEST_F(StoreAccess, RetriesOnlyWhatOtlpAllows) {
  const StandIn stand_in("partial 500 307 503 '429 wait'");
  const Protocol otlp = OtlpProtocol({});
  Profile window = MakeProfile({{"main", {1}, {{"service_name", "a"}}}});
  window.start_unix_ns = UnixNs();
  const std::string body = otlp.encode(window, 1000).front()->Body();
  const auto client = StoreClient::Create({.url = stand_in.url()}, otlp).value();

  EXPECT_THAT(client->Post(body, nullptr).problem, HasSubstr("no room"));
  for (const auto result : {Delivery::kRejected, Delivery::kRejected, Delivery::kUnavailable}) {
    EXPECT_EQ(client->Post(body, nullptr).result, result);
  }
  EXPECT_EQ(client->Post(body, nullptr).retry_after_ns, kSecond);
}

}  // namespace
}  // namespace everflame::test
