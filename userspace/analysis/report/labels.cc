#include "userspace/analysis/report/labels.h"

#include "userspace/base/text.h"

namespace everflame::reporting {

SampleLabels ReadLabels(const Profile& profile, const Profile::LabelSet& labels,
                        const StackReader& stacks) {
  static constexpr std::pair<std::string_view, std::string_view SampleLabels::*> kTexts[] = {
      {names::kNode, &SampleLabels::node},
      {names::kPeer, &SampleLabels::peer},
      {names::kPod, &SampleLabels::pod},
      {names::kProcess, &SampleLabels::process},
      {names::kServiceName, &SampleLabels::service_name},
      {names::kRuntime, &SampleLabels::runtime},
      {names::kThread, &SampleLabels::thread},
      {names::kState, &SampleLabels::state},
      {names::kSyscall, &SampleLabels::syscall},
      {names::kActivity, &SampleLabels::activity},
      {names::kIdle, &SampleLabels::idle},
      {names::kClass, &SampleLabels::allocated_type},
      {names::kWaker, &SampleLabels::waker},
      {names::kLock, &SampleLabels::lock},
      {names::kHolder, &SampleLabels::holder},
      {names::kDeadlock, &SampleLabels::deadlock},
      {names::kQuota, &SampleLabels::quota},
      {names::kWaiter, &SampleLabels::waiter},
      {names::kWaiterFunction, &SampleLabels::waiter_function},
      {names::kWaiterState, &SampleLabels::waiter_state},
      {names::kHandOver, &SampleLabels::hand_over},
  };
  static constexpr std::pair<std::string_view, std::optional<int64_t> SampleLabels::*> kIds[] = {
      {names::kPid, &SampleLabels::pid},
      {names::kTid, &SampleLabels::tid},
      {names::kHolderTid, &SampleLabels::holder_tid},
      {names::kWaiterPid, &SampleLabels::waiter_pid},
  };
  SampleLabels read;
  for (const Profile::Label& label : labels) {
    const std::string_view key = profile.strings[label.key];
    const std::string_view text = stacks.Text(label.text);
    for (const auto& [name, member] : kIds) {
      if (key == name) read.*member = text.empty() ? label.number : ParseInteger<int64_t>(text);
    }
    for (const auto& [name, member] : kTexts) {
      if (key == name) read.*member = text;
    }
  }
  return read;
}

}  // namespace everflame::reporting
