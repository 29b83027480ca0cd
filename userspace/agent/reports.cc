#include "userspace/agent/reports.h"

#include <spdlog/spdlog.h>

#include "userspace/base/files.h"
#include "userspace/base/text.h"
#include "userspace/os/output_file.h"
#include "userspace/os/user.h"
#include "userspace/render/report_json.h"
#include "userspace/render/report_text.h"

namespace everflame {
namespace {

int64_t ReportPeriodNs(const ReportingFlags& flags) {
  return flags.every_ns != 0 || flags.file.empty() ? flags.every_ns : 300 * kSecond;
}

bool GoesToLog(const std::string& file) { return file.empty() || file == "-"; }

// The file belongs to whoever ran sudo, like the outputs of the other commands.
absl::Status OnReportFile(const std::string& file, absl::FunctionRef<absl::Status()> act) {
  ASSIGN_OR_RETURN(const std::optional<User> user, ChooseUser(std::nullopt));
  absl::Status status = RunAsUser(user, act);
  if (status.ok()) return status;
  return Failure("cannot write {}{} ({}); give --report-file another path", file,
                 user ? " as " + user->name : "", Message(status));
}

absl::Status WriteReport(const std::string& file, const ProfileQuery& range,
                         ProfileSource& history) {
  ASSIGN_OR_RETURN(const QueryResult result, history.Merged(range));
  const Report report = MakeReport(result.profile);
  if (GoesToLog(file)) return WriteAll(STDOUT_FILENO, ReportText(report) + "\n");
  const std::string text = file.ends_with(".json") ? ReportJson(report) + "\n" : ReportText(report);
  return OnReportFile(file, [&] { return WriteOutputFile(file, text); });
}

}  // namespace

absl::Status CheckReportFile(const ReportingFlags& flags) {
  if (GoesToLog(flags.file)) return absl::OkStatus();
  return OnReportFile(flags.file, [&] { return CheckOutputFile(flags.file); });
}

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
