#include "userspace/kernel/uprobes/link.h"

#include <bpf/bpf.h>
#include <sys/syscall.h>

#include <array>
#include <cerrno>

namespace everflame {

Descriptor CreateUprobeLink(int program_fd, pid_t pid, const std::string& path,
                            std::span<const uint64_t> file_offsets,
                            std::span<const uint64_t> cookies) {
  const struct {
    int32_t program_fd, target_fd, attach_type, flags;
    const void *path, *file_offsets, *semaphore_offsets, *cookies;
    uint32_t count, probe_flags;
    int32_t pid, unused;
  } request{.program_fd = program_fd,
            .attach_type = kUprobeLinkAttachType,
            .path = path.c_str(),
            .file_offsets = file_offsets.data(),
            .cookies = cookies.data(),
            .count = static_cast<uint32_t>(file_offsets.size()),
            .pid = pid};
  return Descriptor(static_cast<int>(syscall(SYS_bpf, BPF_LINK_CREATE, &request, sizeof(request))));
}

bool HasUprobeLinks() {
  const std::array<bpf_insn, 2> return_zero = {
      {{.code = BPF_ALU64 | BPF_MOV | BPF_K}, {.code = BPF_JMP | BPF_EXIT}}};
  bpf_prog_load_opts options{};
  options.sz = sizeof(options);
  options.expected_attach_type = static_cast<bpf_attach_type>(kUprobeLinkAttachType);
  const Descriptor program(bpf_prog_load(BPF_PROG_TYPE_KPROBE, nullptr, "Dual MIT/GPL",
                                         return_zero.data(), return_zero.size(), &options));
  const auto fails_with = [&](pid_t pid, int error) {
    const std::array<uint64_t, 1> zero{};
    return !CreateUprobeLink(program.get(), pid, "/", zero, zero) && errno == error;
  };
  // At first they fired only in the main thread. The same fix made a negative PID invalid.
  return program && fails_with(getpid(), EBADF) && fails_with(-1, EINVAL);
}

}  // namespace everflame
