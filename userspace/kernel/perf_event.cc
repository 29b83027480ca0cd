#include "userspace/kernel/perf_event.h"

#include <sys/syscall.h>

#include <numeric>

#include "userspace/base/files.h"
#include "userspace/base/text.h"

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

std::optional<std::vector<int>> ParseCpuList(std::string_view text) {
  std::vector<int> cpus;
  for (std::string_view range : Split(Trim(text), ',')) {
    const auto first = ParseInteger<uint16_t>(TakeUntil(range, '-'));
    const auto last = range.empty() ? first : ParseInteger<uint16_t>(range);
    if (!first || !last || *last < *first) return std::nullopt;
    for (int cpu = *first; cpu <= *last; ++cpu) cpus.push_back(cpu);
  }
  return cpus;
}

std::vector<int> OnlineCpus() {
  if (const auto text = ReadFile("/sys/devices/system/cpu/online", 1 << 16); text.ok()) {
    if (auto cpus = ParseCpuList(*text); cpus && !cpus->empty()) return *std::move(cpus);
  }
  std::vector<int> cpus(sysconf(_SC_NPROCESSORS_CONF));
  std::iota(cpus.begin(), cpus.end(), 0);
  return cpus;
}

}  // namespace everflame
