#pragma once

#include <memory>

#include "bpf/abi/record.h"
#include "userspace/kernel/uprobes/uprobes.h"

namespace everflame {

// What the readers of records ask of the kernel, and tell it.
class KernelControl {
 public:
  virtual ~KernelControl() = default;

  // Whether the process has called exec since the last event that the reader was given.
  virtual bool HasPendingExec(pid_t pid) = 0;
  // Whether the thread to which a checkpoint gave this ticket has not run since.
  virtual bool StillWaits(uint32_t wait_ticket) const = 0;
  // How much to copy of stacks whose top is unknown, in the processes of one slot.
  virtual void SetBlindCopyBytes(size_t slot, size_t bytes) = 0;

  // These need `selects_processes`. Each thread notices when its next stack is due, or at the next
  // sweep.
  virtual bool Exclude(const thread_identity& process) = 0;
  virtual void Readmit(const thread_identity& process) = 0;

  // As Uprobes::Attach() and Uprobes::attachments().
  virtual std::shared_ptr<const Uprobes::Attachment> AttachUprobes(Uprobes::Request request) = 0;
  virtual size_t CountUprobeAttachments() const = 0;
};

}  // namespace everflame
