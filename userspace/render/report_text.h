#pragma once

#include <string>

#include "userspace/analysis/report/report.h"

// A report for a terminal, in lines of at most 100 columns. No name can drive the terminal.
namespace everflame {

// One screen: the first findings with their stacks, the busiest threads and the hottest functions.
std::string ReportText(const Report& report);

// The few lines with which a recording ends. Its warnings were logged as they arose.
std::string ReportHeadlines(const Report& report);

}  // namespace everflame
