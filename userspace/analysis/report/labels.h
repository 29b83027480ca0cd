#pragma once

#include <optional>
#include <string_view>

#include "userspace/analysis/report/stacks.h"

namespace everflame::reporting {

// The labels that a report understands. Views point into the profile.
struct SampleLabels {
  std::string_view node, peer, pod, process, service_name, runtime;
  std::string_view thread, state, syscall, activity, idle, allocated_type;
  std::string_view waker, lock, holder, deadlock, quota;
  std::string_view waiter, waiter_function, waiter_state, hand_over;
  std::optional<int64_t> pid, tid, holder_tid, waiter_pid;
  bool selected = false;
};

SampleLabels ReadLabels(const Profile& profile, const Profile::LabelSet& labels,
                        const StackReader& stacks);

}  // namespace everflame::reporting
