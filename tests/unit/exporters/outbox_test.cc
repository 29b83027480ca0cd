#include "exporters/push/outbox.h"

#include <gmock/gmock.h>

#include "exporters/push/pushers.h"
#include "tests/unit/profile/test_profiles.h"

namespace everflame {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

// About 40 bytes for each function, before compression.
Profile WindowOf(int functions, const std::string& service = "a") {
  std::vector<TestSample> samples;
  samples.reserve(functions);
  for (int i = 0; i < functions; ++i) {
    samples.push_back({fmt::format("main;f{}", i), {1, 0}, {{"service_name", service}}});
  }
  return MakeProfile(samples);
}

class OutboxTest : public testing::Test {
 protected:
  // Makes the next attempt as soon as it is due, and returns the wait that follows.
  int64_t Respond(const Delivery& delivery) {
    now_ns_ = std::max(now_ns_, outbox_.next_attempt_ns());
    if (outbox_.Due(now_ns_) == nullptr) throw std::logic_error("nothing is due");
    outbox_.Report(delivery, now_ns_);
    return outbox_.next_attempt_ns() - now_ns_;
  }

  const Protocol protocol_ = PyroscopeProtocol({});
  Outbox outbox_{protocol_, 1 << 20};
  int64_t now_ns_ = 0;
};

TEST_F(OutboxTest, RepeatsTheSameRequestAtLeastEveryFifteenSecondsUntilItExpires) {
  outbox_.Add(WindowOf(1), 0);
  const std::string body = outbox_.Due(0)->Body();

  EXPECT_LE(Respond({Delivery::kUnavailable}), kSecond);
  for (int i = 0; i < 50; ++i) EXPECT_LE(Respond({Delivery::kUnavailable}), 15 * kSecond);
  EXPECT_GE(Respond({Delivery::kThrottled}), 7 * kSecond);
  EXPECT_EQ(outbox_.Due(now_ns_), nullptr);
  EXPECT_EQ(outbox_.Due(now_ns_ + 15 * kSecond)->Body(), body);
  EXPECT_EQ(outbox_.Due(3600 * kSecond), nullptr);
  EXPECT_EQ(outbox_.counts().expired, 1);
  EXPECT_EQ(outbox_.bytes(), 0);
}

TEST_F(OutboxTest, HurryingEndsTheBackOffButNotAWaitThatTheStoreAskedFor) {
  outbox_.Add(WindowOf(1), 0);
  for (int i = 0; i < 9; ++i) Respond({Delivery::kUnavailable});
  outbox_.Hurry();
  EXPECT_NE(outbox_.Due(now_ns_), nullptr);
  EXPECT_EQ(Respond({.result = Delivery::kThrottled, .retry_after_ns = 90 * kSecond}),
            90 * kSecond);
}

TEST_F(OutboxTest, DropsTheOldestWhenFull) {
  Outbox outbox(protocol_, 1);
  for (const char* service : {"first", "second", "third"}) outbox.Add(WindowOf(1, service), 0);

  EXPECT_EQ(outbox.counts().dropped, 2);
  EXPECT_THAT(outbox.Due(0)->Body(), HasSubstr("third"));
}

TEST_F(OutboxTest, SuspectsTheSizeAfterThreeUnexplained429sAndRemembersItForAWhile) {
  const Profile window = WindowOf(4000);
  outbox_.Add(window, 0);
  for (int i = 0; i < 2; ++i) Respond({Delivery::kThrottled});
  EXPECT_EQ(outbox_.size(), 1);
  Respond({Delivery::kThrottled});
  EXPECT_EQ(outbox_.size(), 2);

  outbox_.Add(window, now_ns_);
  const size_t queued = outbox_.size();
  EXPECT_GE(queued, 4);
  outbox_.Add(Profile{}, now_ns_ + 700 * kSecond);
  outbox_.Add(window, now_ns_ + 1400 * kSecond);
  EXPECT_EQ(outbox_.size(), queued + 1);
}

TEST_F(OutboxTest, GivesUpSoonOnAStoreThatFindsEverythingTooLarge) {
  outbox_.Add(WindowOf(1000), 0);
  int attempts = 0;
  for (; !outbox_.empty(); ++attempts) Respond({Delivery::kTooLarge});

  EXPECT_LT(attempts, 64);
  EXPECT_EQ(outbox_.counts().split + outbox_.counts().rejected, attempts);
}

TEST_F(OutboxTest, SendsNewWindowsAheadOfSeriesThatStayRefused) {
  const Profile both = MakeProfile({{"main", {1, 0}, {{"service_name", "allowed"}}},
                                    {"main", {1, 0}, {{"service_name", "over-quota"}}}});
  const auto refusing = [](size_t index) {
    return Delivery{.result = Delivery::kThrottled, .refusals = {.for_now = {index}}};
  };
  for (int window = 0; window < 20; ++window) {
    now_ns_ += kMillisecond;
    outbox_.Add(both, now_ns_);
    ASSERT_NE(outbox_.Due(now_ns_), nullptr);
    EXPECT_THAT(outbox_.Due(now_ns_)->Body(), HasSubstr("allowed"));
    Respond(refusing(1));
    EXPECT_THAT(outbox_.Due(outbox_.next_attempt_ns())->Body(), Not(HasSubstr("allowed")));
    EXPECT_GT(Respond(refusing(0)), window < 5 ? 0 : 7 * kSecond);
  }
  Respond({});
  while (!outbox_.empty()) EXPECT_LT(Respond({}), kMillisecond);
  EXPECT_EQ(outbox_.counts().success, 40);
  EXPECT_EQ(outbox_.bytes(), 0);
}

TEST_F(OutboxTest, KeepsTheRequestThatIsUnderWayWhileTheQueueOverflows) {
  Outbox outbox(protocol_, 1);
  outbox.Add(WindowOf(1, "first"), 0);
  const Payload* sent = outbox.Due(0);
  for (const char* service : {"second", "third"}) outbox.Add(WindowOf(1, service), 0);

  EXPECT_THAT(sent->Body(), HasSubstr("first"));
  outbox.Report({}, 0);
  EXPECT_THAT(outbox.Due(kSecond)->Body(), HasSubstr("third"));
  EXPECT_EQ(outbox.counts().dropped, 1);
}

TEST_F(OutboxTest, DividesASeriesThatAlwaysExceedsTheRate) {
  outbox_.Add(WindowOf(4000), 0);
  for (int i = 0; i < 3; ++i) {
    Respond(
        {.result = Delivery::kThrottled, .refusals = {.for_now = {0}, .may_be_too_large = true}});
  }
  EXPECT_EQ(outbox_.size(), 2);
}

TEST(JoinDeliveries, NamesTheSeriesToSendAgainUnlessTheStoreIsDown) {
  // As Pyroscope 2.0.6 words them.
  const std::string otlp =
      "HTTP 500: failed to make a GRPC request: push series with index 0 and "
      "id 1cda8d65-248b-4b2d-8320-83141d09eb57 failed: ";
  const Delivery quota{
      .result = Delivery::kRejected,
      .problem = otlp + "resource_exhausted: Maximum active series limit exceeded"};
  const Delivery invalid{.result = Delivery::kRejected, .problem = otlp + "invalid_argument: no"};
  const Delivery down{.result = Delivery::kUnavailable};

  const SeriesRefusals mixed =
      JoinDeliveries(std::array{Delivery{}, quota, invalid, down}).refusals;
  EXPECT_THAT(mixed.for_now, testing::ElementsAre(1, 3));
  EXPECT_EQ(mixed.for_good, 1);
  EXPECT_FALSE(mixed.may_be_too_large);
  EXPECT_EQ(JoinDeliveries(std::array{quota, quota}).refusals.size(), 2);
  EXPECT_EQ(JoinDeliveries(std::array{down, down}).refusals.size(), 0);
  EXPECT_EQ(JoinDeliveries(std::array{down, down}).result, Delivery::kUnavailable);
}

TEST(RetryAfter, IsSecondsOrADateAndNeverAbsurd) {
  EXPECT_EQ(RetryAfterNs("120", 0), 120 * kSecond);
  EXPECT_EQ(RetryAfterNs("Thu, 01 Jan 1970 00:01:00 GMT", 15 * kSecond), 45 * kSecond);
  EXPECT_EQ(RetryAfterNs("999999999999999999", 0), 3600 * kSecond);
  for (const char* text : {"", "-5", "soon"}) EXPECT_EQ(RetryAfterNs(text, 0), 0) << text;
}

TEST(StoreOptions, CompleteTheAddressAndKeepItsSecretsOutOfSight) {
  const auto address = [](const Protocol& protocol, const char* url) {
    return StoreClient::Create({.url = url}, protocol).value()->address();
  };
  const Protocol parca = ParcaProtocol({});
  const Protocol remote_write = RemoteWriteProtocol({}, {});

  EXPECT_EQ(address(parca, "https://u:p@h:1/x/?key=k"), "https://h:1/x/api/profiles/writeraw");
  EXPECT_EQ(address(parca, "http://h/api/profiles/writeraw"), "http://h/api/profiles/writeraw");
  EXPECT_EQ(address(parca, "grpcs://u:p@h:1/"),
            "grpcs://h:1/parca.profilestore.v1alpha1.ProfileStoreService/WriteRaw");
  EXPECT_EQ(address(remote_write, "http://[::1]:9/"), "http://[::1]:9/api/v1/write");
  for (const char* zoned : {"http://[fe80::1%25eth0]:9/w", "http://[fe80::1%eth0]:9/w"}) {
    EXPECT_EQ(address(remote_write, zoned), "http://[fe80::1%25eth0]:9/w");
  }
  EXPECT_EQ(address(remote_write, "http://h/api/v1/push"), "http://h/api/v1/push");
}

TEST(StoreOptions, ThatCannotWorkAreRefusedWithoutQuotingSecrets) {
  const std::vector<std::pair<StoreOptions, std::string>> cases = {
      {{.url = "u:secret@h"}, "must start with http"},
      {{.url = "grpc://u:secret@h"}, "takes no gRPC"},
      {{.url = "http://u:secret@h:port"}, "not a URL"},
      {{.url = "http://u@[fe80::1%a@b]"}, "not a URL"},
      {{.url = "http://u:%0asecret@h"}, "control characters"},
      {{.url = "http://u%00:secret@h"}, "control characters"},
      {{.url = "http://u:secret@h", .bearer_token_file = "f"}, "only one of"},
      {{.url = "http://h", .username = "u"}, "password file"},
      {{.url = "http://h", .bearer_token_file = "/dev/null"}, "only line"},
      {{.url = "http://h", .ca_file = "/dev/null"}, "no certificate"},
      {{.url = "http://h", .tenant = std::string(151, 't')}, "150 bytes"},
      {{.url = "http://h", .headers = {{"X-Key", "secret\r\nHost: x"}}}, "line break"},
      {{.url = "http://h", .headers = {{"X-Key: secret", ""}}}, "name must be"},
      {{.url = "http://h", .headers = {{"content-type", "secret"}}}, "itself"},
      {{.url = "http://h", .headers = {{"connect-protocol-version", "2"}}}, "itself"},
      {{.url = "http://h", .tenant = "a", .headers = {{"x-scope-orgid", "b"}}}, "itself"},
  };
  for (const auto& [options, reason] : cases) {
    EXPECT_THAT(Message(Pushers().Add(PyroscopeProtocol({}), options)),
                AllOf(HasSubstr(reason), Not(HasSubstr("secret@")), Not(HasSubstr(": secret")),
                      Not(HasSubstr("secret\r"))));
  }
}

}  // namespace
}  // namespace everflame
