#include "userspace/cli/agent_reports.h"

#include <spdlog/spdlog.h>

#include "userspace/base/text.h"
#include "userspace/cli/outputs.h"
#include "userspace/render/report_json.h"
#include "userspace/render/report_text.h"

namespace everflame {
namespace {

int64_t ReportPeriodNs(const ReportingFlags& flags) {
  return flags.every_ns != 0 || flags.file.empty() ? flags.every_ns : 300 * kSecond;
}

absl::Status WriteReport(const std::string& file, const ProfileQuery& range,
                         ProfileSource& history) {
  ASSIGN_OR_RETURN(const QueryResult result, history.Merged(range));
  const Report report = MakeReport(result.profile);
  if (file.empty() || file == "-") return WriteOutput("-", ReportText(report) + "\n");
  return WriteOutput(file,
                     file.ends_with(".json") ? ReportJson(report) + "\n" : ReportText(report));
}

}  // namespace

absl::Status CheckReports(const ReportingFlags& flags, int64_t window_ns) {
  const int64_t period_ns = ReportPeriodNs(flags);
  if (period_ns == 0 || (period_ns >= window_ns && period_ns <= kSecond * 3600 * 24 * 7)) {
    return absl::OkStatus();
  }
  return InvalidInput("--report-every must be from one --window to 7d");
}

PeriodicReports::PeriodicReports(const ReportingFlags& flags, int64_t window_ns,
                                 ProfileSource& history) {
  const int64_t period_ns = ReportPeriodNs(flags);
  if (period_ns == 0) return;
  writer_ = std::thread([=, &history, file = flags.file, stopped = stop_.get_future()] {
    const std::chrono::nanoseconds period(period_ns);
    // A window behind, so that every window of the period has closed.
    auto due = std::chrono::steady_clock::now() + std::chrono::nanoseconds(window_ns) + period;
    while (stopped.wait_until(due) == std::future_status::timeout) {
      const int64_t end_ns = UnixNs() - window_ns;
      if (const absl::Status status = WriteReport(file, {end_ns - period_ns, end_ns}, history);
          !status.ok()) {
        spdlog::warn("no report was written: {}", ToPrintable(Message(status)));
      }
      due = std::max(due + period, std::chrono::steady_clock::now());
    }
  });
}

PeriodicReports::~PeriodicReports() {
  stop_.set_value();
  if (writer_.joinable()) writer_.join();
}

}  // namespace everflame
