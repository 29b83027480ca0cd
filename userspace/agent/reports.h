#pragma once

#include <future>
#include <thread>

#include "userspace/api/profile_source.h"
#include "userspace/config/agent_flags.h"

namespace everflame {

absl::Status CheckReports(const ReportingFlags& flags, int64_t window_ns);
// Tries the file, which checking the options must not.
absl::Status CheckReportFile(const ReportingFlags& flags);

// Writes a report on each period of this agent's history, from a thread of its own.
class PeriodicReports {
 public:
  PeriodicReports(const ReportingFlags& flags, int64_t window_ns, ProfileSource& history);
  PeriodicReports(const PeriodicReports&) = delete;
  PeriodicReports& operator=(const PeriodicReports&) = delete;
  ~PeriodicReports();

 private:
  std::promise<void> stop_;
  std::thread writer_;  // Not started if no report was asked for.
};

}  // namespace everflame
