#include <gmock/gmock.h>

#include <atomic>
#include <thread>

#include "tests/unit/profile/test_profiles.h"
#include "userspace/agent/capture_runner.h"
#include "userspace/api/capture_json.h"

namespace everflame {
namespace {

TEST(ParseCaptureRequest, ReadsEveryKey) {
  const CaptureRequest request =
      ParseCaptureRequest(R"({"selector": "pid=\"1\"", "duration": "1m30s", "frequency": 7,
                              "max_depth": 9, "events": ["alloc"], "local_only": true})")
          .value();

  EXPECT_EQ(request.selector, R"(pid="1")");
  EXPECT_EQ(request.duration_ns, 90 * kSecond);
  EXPECT_EQ(request.frequency_hz, 7);
  EXPECT_EQ(request.max_depth, 9);
  EXPECT_THAT(request.events, testing::ElementsAre("alloc"));
  EXPECT_TRUE(request.local_only);
  EXPECT_EQ(ParseCaptureRequest(R"({"duration": 0.5})").value().duration_ns, kSecond / 2);
}

TEST(ParseCaptureRequest, SaysWhatIsWrong) {
  for (const auto& [body, complaint] : std::map<std::string, std::string>{
           {"", "not a JSON object"},
           {"[]", "not a JSON object"},
           {"{} {}", "not a JSON object"},
           {"{\"selector\": \"\xff\"}", "not a JSON object"},
           {std::string(60000, '['), "nested too deeply"},
           {R"({"duration": 1, "duration": 2})", "given twice"},
           {R"({"freq": 1})", "unknown key 'freq'"},
           {R"({"frequency": "99"})", "frequency must be a whole number"},
           {R"({"max_depth": 1.5})", "max_depth must be a whole number"},
           {R"({"duration": "soon"})", "duration: "},
           {R"({"selector": {"pid": 1}})", "selector must be text"},
           {R"({"events": [1]})", "events must be a list"}}) {
    EXPECT_THAT(Message(ParseCaptureRequest(body).status()), testing::HasSubstr(complaint));
  }
}

// Its recordings deliver one part as they start and one as they stop.
class CaptureRunnerTest : public testing::Test {
 protected:
  struct TwoParts : CaptureRunner::Recording {
    TwoParts(CaptureRunner::Deliver to, std::atomic<int>& count)
        : deliver(std::move(to)), running(count) {
      ++running;
      deliver(MakeProfile({{"f", {1}, {{"process", "a"}}}, {"f", {10}, {{"process", "b"}}}}));
    }
    void Stop() override {
      deliver(MakeProfile({{std::string(100'000, 'g'), {2}, {{"process", "a"}}}}));
      --running;
    }
    CaptureRunner::Deliver deliver;
    std::atomic<int>& running;
  };

  void Open(CaptureLimits limits) {
    runner_.emplace(
        [this](const CaptureRequest&, const Selector&, CaptureRunner::Deliver deliver)
            -> absl::StatusOr<std::unique_ptr<CaptureRunner::Recording>> {
          RETURN_IF_ERROR(std::exchange(next_failure_, absl::OkStatus()));
          return std::make_unique<TwoParts>(std::move(deliver), running_);
        },
        limits);
  }

  CaptureStatus RunToEnd(const std::string& selector = {}) {
    CaptureStatus status = runner_->Start({.selector = selector, .duration_ns = 1}).value();
    while (status.state == CaptureState::kRunning) status = runner_->Status(status.id).value();
    return status;
  }

  bool IsForgottenSoon(const std::string& id) {
    for (int i = 0; i < 5000 && runner_->Status(id).ok(); ++i) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    return absl::IsNotFound(runner_->Result(id).status());
  }

  int64_t TotalOf(const std::string& id) {
    const CaptureResult result = runner_->Result(id).value();
    int64_t total = 0;
    for (const Profile::Sample& sample : result.profile->samples) total += sample.values[0];
    return total;
  }

  static constexpr int64_t kLong = 300 * kSecond;
  std::atomic<int> running_ = 0;
  absl::Status next_failure_;
  std::optional<CaptureRunner> runner_;
};

TEST_F(CaptureRunnerTest, SumsAllOfTheSelectedProcessesInAllParts) {
  Open({});
  const std::string id = RunToEnd(R"(process="a", state="lock")").id;

  EXPECT_EQ(TotalOf(id), 3);
  EXPECT_THAT(id, testing::MatchesRegex("[0-9a-f]{32}"));
}

TEST_F(CaptureRunnerTest, RefusesWhatIsPastItsLimits) {
  Open({});
  for (const char* body :
       {R"({"duration": 0})", R"({"duration": 301})", R"({"duration": 1e300})",
        R"({"frequency": 0})", R"({"frequency": 4294967395})", R"({"max_depth": 8193})",
        R"({"events": []})", R"({"events": "heap"})", R"({"selector": "{"})"}) {
    EXPECT_TRUE(absl::IsInvalidArgument(runner_->Start(ParseCaptureRequest(body).value()).status()))
        << body;
  }
  EXPECT_TRUE(runner_->List().empty());
}

TEST_F(CaptureRunnerTest, HasRoomAgainAfterAFailureOrACancellation) {
  Open({.max_running = 2, .max_total_frequency_hz = 100});
  const auto start = [&](int hz) {
    return runner_->Start({.duration_ns = kLong, .frequency_hz = hz});
  };
  next_failure_ = Failure("no memory");
  EXPECT_EQ(Message(start(90).status()), "no memory");
  const std::string first = start(90).value().id;

  EXPECT_TRUE(absl::IsResourceExhausted(start(11).status()));
  EXPECT_TRUE(start(5).ok());
  EXPECT_TRUE(absl::IsResourceExhausted(start(1).status()));
  EXPECT_TRUE(absl::IsFailedPrecondition(runner_->Result(first).status()));
  EXPECT_TRUE(runner_->Cancel(first).ok());
  EXPECT_EQ(running_, 1);
  EXPECT_TRUE(start(95).ok());

  runner_->Close();
  EXPECT_EQ(running_, 0);
  EXPECT_TRUE(absl::IsUnavailable(start(1).status()));
}

TEST_F(CaptureRunnerTest, KeepsWhatFittedOfAProfileThatGrowsTooLarge) {
  Open({.max_profile_bytes = 50'000});
  const CaptureStatus shortened = RunToEnd();
  EXPECT_THAT(CaptureStatusJson(shortened), testing::ContainsRegex("done.*warning.*outgrew"));
  EXPECT_EQ(TotalOf(shortened.id), 11);

  Open({.max_profile_bytes = 1});
  EXPECT_THAT(CaptureStatusJson(RunToEnd()), testing::ContainsRegex("failed.*error.*outgrew"));
}

TEST_F(CaptureRunnerTest, EndsBetweenPartsWhenMemoryRunsShortAndKeepsThem) {
  std::atomic<size_t> used_bytes = 0;
  MemoryGovernor governor(100 << 20, [&] { return used_bytes.load(); });
  Open({.governor = &governor});
  CaptureStatus status = runner_->Start({.duration_ns = 60 * kSecond}).value();

  used_bytes = 85 << 20;
  while (status.state == CaptureState::kRunning) status = runner_->Status(status.id).value();

  EXPECT_THAT(CaptureStatusJson(status), testing::ContainsRegex("done.*ended early.*short of"));
  EXPECT_EQ(TotalOf(status.id), 13);
  runner_.reset();  // Before its governor.
}

TEST_F(CaptureRunnerTest, ForgetsResultsByCountSizeAndAge) {
  for (const CaptureLimits limits : {CaptureLimits{.max_kept = 1}, {.max_kept_bytes = 150'000}}) {
    Open(limits);
    const std::string older = RunToEnd().id;
    const std::string newer = RunToEnd().id;
    EXPECT_TRUE(IsForgottenSoon(older));
    EXPECT_EQ(TotalOf(newer), 13);
  }
  Open({.keep_ns = 1});
  EXPECT_TRUE(IsForgottenSoon(runner_->Start({.duration_ns = 1}).value().id));
}

}  // namespace
}  // namespace everflame
