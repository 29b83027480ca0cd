#include "userspace/cli/report.h"

#include <spdlog/spdlog.h>
#include <unistd.h>

#include "userspace/base/files.h"
#include "userspace/cli/flags.h"
#include "userspace/cli/inputs.h"
#include "userspace/render/report_json.h"
#include "userspace/render/report_text.h"

namespace everflame {

absl::StatusOr<int> RunReport(const ReportFlags& flags) {
  ASSIGN_OR_RETURN(const View view, ParseView({.selector = flags.selector}));
  ASSIGN_OR_RETURN(Profile profile, LoadInput(flags.input));
  if (!view.selector.empty() && !profile.samples.empty()) {
    ASSIGN_OR_RETURN(profile, ApplyView(profile, view));
    if (profile.samples.empty()) spdlog::warn("no sample matches the selector");
  }
  const Report report = MakeReport(profile);
  RETURN_IF_ERROR(
      WriteAll(STDOUT_FILENO, flags.json ? ReportJson(report) + "\n" : ReportText(report)));
  return 0;
}

}  // namespace everflame
