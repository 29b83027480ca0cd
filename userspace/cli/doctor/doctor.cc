#include "userspace/cli/doctor/doctor.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "userspace/base/clock.h"
#include "userspace/base/guarded_call.h"
#include "userspace/base/text.h"
#include "userspace/cli/doctor/checks.h"
#include "userspace/config/flags.h"
#include "userspace/os/own_process.h"

namespace everflame {
namespace {

const char* StatusName(Check::Status status) {
  return status == Check::Status::kOk        ? "ok"
         : status == Check::Status::kWarning ? "warning"
                                             : "error";
}

void PrintJson(const std::vector<Check>& checks, bool ok) {
  nlohmann::ordered_json report = {{"ok", ok}, {"checks", nlohmann::ordered_json::array()}};
  for (const Check& check : checks) {
    report["checks"].push_back({{"name", ToValidUtf8(check.name)},
                                {"status", StatusName(check.status)},
                                {"detail", ToValidUtf8(check.detail)},
                                {"fix", ToValidUtf8(check.fix)}});
  }
  fmt::print("{}\n", report.dump(2, ' ', /*ensure_ascii=*/true));
}

void PrintText(const std::vector<Check>& checks) {
  for (const Check& check : checks) {
    fmt::print("{:<8} {:<18} {}\n", StatusName(check.status), ToPrintable(check.name),
               ToPrintable(check.detail));
    if (!check.fix.empty()) fmt::print("{:<27} fix: {}\n", "", ToPrintable(check.fix));
  }
}

}  // namespace

absl::StatusOr<int> RunDoctor(const DoctorFlags& flags) {
  std::optional<Target> target;
  if (!flags.pid.empty()) {
    ASSIGN_OR_RETURN(target, ParseTarget({.pids = {flags.pid}}));
  }
  PrepareForSampling();
  std::vector<Check> checks = CheckMachine();
  if (target) {
    // The process's files and memory may be on a mount that hangs.
    const GuardedThread reader("everflame-check", 2 * kSecond, [&] {
      std::ranges::move(CheckProcess(target->pids[0]), std::back_inserter(checks));
    });
  }
  const bool ok = std::ranges::count(checks, Check::Status::kError, &Check::status) == 0;
  if (flags.json) {
    PrintJson(checks, ok);
  } else {
    PrintText(checks);
  }
  return ok ? 0 : 1;
}

}  // namespace everflame
