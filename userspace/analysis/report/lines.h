#pragma once

#include "userspace/analysis/report/report.h"

namespace everflame {

// MakeReport's findings, but their stacks and the hotspots name source lines.
Report MakeReportWithLines(const Profile& profile, const Selector& selector = {});

}  // namespace everflame
