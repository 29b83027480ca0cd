#include "userspace/cli/report.h"

#include <unistd.h>

#include "userspace/analysis/report/lines.h"
#include "userspace/base/files.h"
#include "userspace/cli/inputs.h"
#include "userspace/cli/selection.h"
#include "userspace/config/flags.h"
#include "userspace/render/report_json.h"
#include "userspace/render/report_text.h"

namespace everflame {

absl::StatusOr<int> RunReport(const ReportFlags& flags) {
  ASSIGN_OR_RETURN(const View view, ParseView({.selector = flags.selector}));
  ASSIGN_OR_RETURN(const Profile profile, LoadInput(flags.input, flags.cut));
  RETURN_IF_ERROR(CheckSelector(view.selector, {&profile}));
  const Report report = (flags.lines ? MakeReportWithLines : MakeReport)(profile, view.selector);
  RETURN_IF_ERROR(
      WriteAll(STDOUT_FILENO, flags.json ? ReportJson(report) + "\n" : ReportText(report)));
  return 0;
}

}  // namespace everflame
