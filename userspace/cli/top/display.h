#pragma once

#include <functional>

#include "userspace/cli/top/terminal.h"
#include "userspace/collector/session/session_options.h"
#include "userspace/os/own_process.h"
#include "userspace/profile/view/view.h"

namespace everflame {

// The longest that `top` waits before it looks for new samples and signals.
constexpr int kTopTickMs = 100;

struct TopPlan {
  View view;
  TopQuery query;
  size_t rows = 0;
  std::optional<int64_t> duration_ns;
  std::string source;
  SessionOptions session;
};

// False once nobody reads any more.
absl::StatusOr<bool> PrintTopTable(const Profile& profile, const TopPlan& plan,
                                   std::string_view before = "");

// Draws and takes keys until the user, a signal or -d ends it. `update` runs between keys.
absl::Status ShowTopScreen(Terminal& terminal, const TopPlan& plan, StopSignals& signals,
                           const std::vector<pid_t>& pids,
                           const std::function<absl::Status(TopScreen&, bool all_exited)>& update);

}  // namespace everflame
