// All that is worked out from a profile, which may be anybody's file.
#include <nlohmann/json.hpp>

#include "tests/fuzz/target.h"
#include "userspace/analysis/diff/diff.h"
#include "userspace/analysis/report/report.h"
#include "userspace/analysis/top_table.h"
#include "userspace/base/clock.h"
#include "userspace/base/text.h"
#include "userspace/profile/builder.h"
#include "userspace/profile/codec/pprof.h"
#include "userspace/profile/idle.h"
#include "userspace/profile/time/cut.h"
#include "userspace/profile/time/longest_waits.h"
#include "userspace/render/diff_text.h"
#include "userspace/render/format.h"
#include "userspace/render/report_json.h"
#include "userspace/render/report_text.h"

namespace everflame::fuzz {
namespace {

void CheckTerminalText(const std::string& text) {
  for (const std::string_view line : Split(text, '\n')) REQUIRE(ToPrintable(line) == line);
}

// A pinned thread, and two that wait for a lock.
Profile ProfileWithFindings() {
  constexpr int64_t kSeconds = 1'000'000'000;
  ProfileBuilder builder({{"cpu", "nanoseconds"}, {"offcpu", "nanoseconds"}, {"samples", "count"}});
  const auto add = [&](int64_t tid, const char* leaf, const char* state, int64_t cpu) {
    Profile::LabelSet labels = {{builder.AddString("pid"), 0, 1},
                                {builder.AddString("tid"), 0, tid}};
    for (const auto& [key, value] : {std::pair<const char*, std::string>{"state", state},
                                     {"process", "java"},
                                     {"activity", "app"},
                                     {"syscall", cpu == 0 ? "futex" : ""},
                                     {"thread", fmt::format("pool-{}", tid)}}) {
      labels.push_back({builder.AddString(key), builder.AddString(value)});
    }
    const Profile::Stack stack = {builder.AddNamedLocation(leaf), builder.AddNamedLocation("run")};
    const int64_t values[] = {cpu * kSeconds, (60 - cpu) * kSeconds, cpu * 99};
    builder.AddSample(builder.AddStack(stack), builder.AddLabels(labels), values);
  };
  add(1, "spin", "cpu", 60);
  add(2, "lock", "lock", 0);
  add(3, "lock", "lock", 0);
  Profile profile = std::move(builder).Build();
  profile.period_type = profile.types[0];
  profile.period = kSeconds / 99;
  profile.start_unix_ns = 1'772'323'200 * kSeconds;
  profile.duration_ns = 60 * kSeconds;
  return profile;
}

// The same with a moment for each sample, and a stall.
Profile ProfileWithMoments() {
  Profile profile = ProfileWithFindings();
  profile.has_all_moments = true;
  for (Profile::Sample& sample : profile.samples) {
    const int64_t length_ns = sample.values[0] > 0 ? 0 : 300 * kMillisecond;
    sample.moments = {{profile.start_unix_ns + kSecond, length_ns, 300 * kMillisecond}};
  }
  return profile;
}

void CheckMoments(Profile profile) {
  if (profile.has_all_moments) REQUIRE(nlohmann::json::accept(Render(profile, Format::kTrace, "")));
  if (const auto part = ApplyCut(profile, {kSecond / 2, 2 * kSecond}); part.ok()) {
    REQUIRE(part->duration_ns <= 3 * kSecond / 2);
  }
  KeepLongestWaits(profile);
  MakeReport(profile);
}

void CheckDiff(const Profile& before, const Profile& after, bool per_second) {
  const auto diff = CompareProfiles(before, after, {.per_second = per_second, .fail_above = 0.05});
  if (!diff.ok()) return CheckTerminalText(Message(diff.status()));
  REQUIRE(&before != &after || (diff->changes.empty() && !diff->gate->tripped));
  CheckTerminalText(RenderDiffText(*diff));
  CheckTerminalText(RenderDiffFolded(*diff));
  REQUIRE(nlohmann::json::accept(RenderDiffJson(*diff)));
}

bool RunReports(std::string_view input) {
  static const Profile kBaseline = ProfileWithFindings();
  absl::StatusOr<Profile> profile = DecodePprof(input);
  if (!profile.ok()) return false;
  MarkIdle(*profile);
  for (const Format format : {Format::kSpeedscope, Format::kWeb}) {
    REQUIRE(nlohmann::json::accept(Render(*profile, format, "title")));
  }
  using enum TopQuery::Subject;
  for (const TopQuery::Subject subject : {kFunctions, kThreads, kSyscalls}) {
    BuildTopTable(*profile, profile->default_type, {.subject = subject});
  }
  CheckMoments(*profile);
  CheckDiff(*profile, *profile, /*per_second=*/false);
  CheckDiff(kBaseline, *profile, /*per_second=*/input.size() % 2 == 0);

  const Report report = MakeReport(*profile);
  CheckTerminalText(ReportText(report) + ReportHeadlines(report));
  REQUIRE(nlohmann::json::accept(ReportJson(report)));
  return !report.findings.empty();
}

// libFuzzer can hardly lengthen a number inside a message, so the second has the longest. The third
// has a unit that would drive a terminal.
Inputs ReportSeeds() {
  Profile huge = ProfileWithFindings();
  for (Profile::Sample& sample : huge.samples) {
    for (int64_t& value : sample.values) value = value == 0 ? 0 : INT64_MAX;
  }
  huge.start_unix_ns = huge.duration_ns = INT64_MAX;
  Profile escaping = ProfileWithFindings();
  escaping.types[0].unit = "\x1b[2J";
  return {EncodeUncompressedPprof(ProfileWithFindings()), EncodeUncompressedPprof(huge),
          EncodeUncompressedPprof(escaping), EncodeUncompressedPprof(ProfileWithMoments())};
}

}  // namespace

std::vector<Target> ReportTargets() { return {{"reports", 1000, RunReports, ReportSeeds}}; }

}  // namespace everflame::fuzz
