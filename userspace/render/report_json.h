#pragma once

#include <string>

#include "userspace/analysis/report/report.h"

namespace everflame {

// One line of ASCII, without its newline.
std::string ReportJson(const Report& report);

}  // namespace everflame
