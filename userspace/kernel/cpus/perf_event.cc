#include "userspace/kernel/cpus/perf_event.h"

#include <sys/syscall.h>

namespace everflame {

absl::StatusOr<Descriptor> OpenSoftwareEvent(perf_event_attr attributes, int cpu) {
  attributes.type = PERF_TYPE_SOFTWARE;
  attributes.size = sizeof(attributes);
  Descriptor event(static_cast<int>(
      syscall(SYS_perf_event_open, &attributes, /*pid=*/-1, cpu, -1, PERF_FLAG_FD_CLOEXEC)));
  if (event) return event;
  if (errno == ENODEV) return absl::NotFoundError("the CPU is offline");
  if (errno == EACCES || errno == EPERM) {
    return Failure(
        "the kernel forbids perf events; grant CAP_SYS_ADMIN, or set kernel.perf_event_paranoid "
        "to 2 or less, and check that no seccomp profile blocks perf_event_open");
  }
  if (errno == EMFILE) return Failure("too many open files; raise the limit with 'ulimit -n'");
  return Failure("cannot open a perf event on CPU {} ({}); the kernel needs CONFIG_PERF_EVENTS",
                 cpu, std::generic_category().message(errno));
}

}  // namespace everflame
