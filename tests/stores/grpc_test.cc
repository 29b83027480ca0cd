// The exporters against a server made with gRPC's own library.
#include "exporters/push/pod_traces.h"
#include "exporters/push/pushers.h"
#include "tests/stores/stand_in.h"
#include "tests/unit/profile/test_profiles.h"

namespace everflame::test::grpc_test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

Profile WindowOf(int functions) {
  std::vector<TestSample> samples;
  samples.reserve(functions);
  for (int i = 0; i < functions; ++i) {
    samples.push_back({fmt::format("main;f{}", absl::HashOf(i)), {20}, {{"service_name", "a"}}});
  }
  Profile window = MakeProfile(samples);
  static int64_t start_ns = UnixNs();
  window.start_unix_ns = start_ns += kMillisecond;  // A store keeps one profile for each.
  window.period = 10;
  return window;
}

class Grpc : public ScratchTest {
 protected:
  std::unique_ptr<StoreClient> Client(const StoreOptions& options) const {
    return StoreClient::Create(options, otlp_).value();
  }
  Delivery Post(StoreClient& client) const {
    return client.Post(otlp_.encode(WindowOf(1), 1000).front()->Body(), nullptr);
  }

  const Protocol otlp_ = OtlpProtocol({});
};

TEST_F(Grpc, CarriesProfilesAndTracesAndSplitsWhatIsOverTheServersLimit) {
  const StandIn stand_in("--grpc --max-message-bytes 30000");
  const auto starts = std::make_shared<PodStartQueue>();
  starts->Push({.uid = "u"});
  Pushers pushers;
  for (const Protocol& protocol : {ParcaProtocol({}), otlp_, PodTracesProtocol({}, starts)}) {
    ASSERT_TRUE(pushers.Add(protocol, {.url = stand_in.url()}).ok());
  }
  pushers.Start();
  pushers.Consume(std::make_shared<const Profile>(WindowOf(6000)));

  for (const char* store : {"parca", "otlp"}) {
    EXPECT_TRUE(Eventually([&] { return stand_in.Total(store, ".") >= 120'000; })) << store;
  }
  pushers.Stop();
  for (const char* store : {"parca", "otlp"}) {
    EXPECT_EQ(stand_in.Total(store, "."), 120'000) << store;
    EXPECT_GT(stand_in.Responses(store).size(), 2) << store;
  }
  EXPECT_EQ(stand_in.DistinctResponses("otlp_traces"), Names{"200"});
}

TEST_F(Grpc, RetriesOnlyWhatOtlpAllowsAndWaitsAsTold) {
  const StandIn stand_in("--grpc partial '400 50% naïve' 500 503 '429 wait' 200");
  const auto client = Client({.url = stand_in.url()});

  EXPECT_THAT(Post(*client).problem, HasSubstr("no room"));
  EXPECT_EQ(Post(*client).problem, "gRPC INVALID_ARGUMENT: 400 50% naïve");
  EXPECT_EQ(Post(*client).result, Delivery::kRejected);
  EXPECT_EQ(Post(*client).result, Delivery::kUnavailable);
  const Delivery throttled = Post(*client);
  EXPECT_EQ(throttled.result, Delivery::kThrottled);
  EXPECT_EQ(throttled.retry_after_ns, kSecond);
  EXPECT_EQ(Post(*client).result, Delivery::kStored);
}

TEST_F(Grpc, OverTlsChecksTheServerAndSendsCredentials) {
  Output(
      "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=store "
      "-addext subjectAltName=IP:127.0.0.1 -keyout key -out certificate; echo first >secret");
  const StandIn stand_in("--grpc --tls certificate key");
  std::ofstream("expected-headers") << "Authorization: Bearer second\nX-Scope-OrgID: t\nX-Id: 7z";
  const auto client = Client({.url = stand_in.url(),
                              .ca_file = "certificate",
                              .bearer_token_file = "secret",
                              .tenant = "t",
                              .headers = {{"X-Id", "7z"}}});

  EXPECT_THAT(Post(*Client({.url = stand_in.url()})).problem, HasSubstr("certificate"));
  EXPECT_THAT(Post(*client).problem, AllOf(HasSubstr("UNAUTHENTICATED"), HasSubstr("who is"),
                                           Not(HasSubstr("first")), Not(HasSubstr("\x1b"))));
  Output("echo second >secret");
  for (int i = 0; i < 3; ++i) EXPECT_EQ(Post(*client).problem, "");
  EXPECT_THAT(Post(*Client({.url = "grpc" + stand_in.url().substr(5)})).problem,
              HasSubstr("grpcs://"));
}

TEST_F(Grpc, SaysSoIfThePortOrThePathIsWrong) {
  const StandIn plain("");
  const StandIn grpc("--grpc");

  EXPECT_THAT(Post(*Client({.url = "grpc" + plain.url().substr(4)})).problem,
              HasSubstr("is this a port for gRPC"));
  EXPECT_THAT(Post(*Client({.url = grpc.url() + "/wrong"})).problem, HasSubstr("UNIMPLEMENTED"));
}

}  // namespace
}  // namespace everflame::test::grpc_test
