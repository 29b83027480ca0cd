#include "userspace/kernel/uprobes/guard.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <linux/magic.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <span>
#include <thread>

#include "bpf/abi/lock_survey.h"
#include "userspace/base/descriptor.h"

namespace everflame {
namespace {

// No server or daemon can take their pages out of the cache.
bool IsLocalFileSystem(uint32_t magic) {
  constexpr uint32_t kZfs = 0x2fc12fc1;
  constexpr uint32_t kBcachefs = 0xca451a4e;
  constexpr std::array<uint32_t, 10> kLocal = {
      EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC,      BTRFS_SUPER_MAGIC,
      F2FS_SUPER_MAGIC, TMPFS_MAGIC,          RAMFS_MAGIC,
      SQUASHFS_MAGIC,   EROFS_SUPER_MAGIC_V1, kZfs,
      kBcachefs};
  return std::ranges::count(kLocal, magic) != 0;
}

bool IsFork(uint32_t system_call) {
  return system_call == SYS_clone || system_call == SYS_clone3 || system_call == SYS_fork;
}

}  // namespace

UprobeGuard::UprobeGuard(const bpf_object& programs)
    : question_fd_(bpf_object__find_map_fd_by_name(&programs, "lock_surveys")) {
  const bpf_program* program = bpf_object__find_program_by_name(&programs, "on_lock_survey");
  if (program == nullptr || !bpf_program__autoload(program)) return;
  if (bpf_link* link = bpf_program__attach(program)) iterator_.reset(link, &bpf_link__destroy);
}

std::set<int> UprobeGuard::descriptors() const {
  if (!iterator_) return {};
  return {question_fd_, bpf_link__fd(iterator_.get())};
}

std::optional<UprobeGuard::Survey> UprobeGuard::Look(pid_t pid, uint64_t address) const {
  const uint32_t only = 0;
  const lock_survey question{.address = address, .pid = static_cast<uint32_t>(pid)};
  if (bpf_map_update_elem(question_fd_, &only, &question, BPF_ANY) != 0) return std::nullopt;
  const Descriptor answers(bpf_iter_create(bpf_link__fd(iterator_.get())));
  if (!answers) return std::nullopt;
  Survey survey;
  // So few that the kernel's buffer never overflows, which would run the program twice for a task.
  std::array<lock_finding, 256> findings{};
  for (ssize_t bytes = 0; (bytes = read(answers.get(), findings.data(), sizeof(findings))) != 0;) {
    if (bytes < 0 && (errno == EAGAIN || errno == EINTR)) continue;
    if (bytes < 0) return std::nullopt;
    for (const lock_finding& found : std::span(findings).first(bytes / sizeof(lock_finding))) {
      if (found.kind == FOUND_FILE) survey.file_system = found.detail;
      if (found.kind == FOUND_PROCESS_BUSY) survey.is_process_busy = true;
      if (found.kind == FOUND_TOO_MANY) survey.is_partial = true;
      if (found.kind == FOUND_LOCKED_MAPPER ||
          (found.kind == FOUND_LOCKED_THREAD && IsFork(found.detail))) {
        survey.locked_maps.insert(found.address);
      }
    }
  }
  return survey;
}

UprobeGuard::Safety UprobeGuard::Check(pid_t pid, uint64_t address) const {
  if (!iterator_) return Safety::kCannotTell;
  // Locks are taken all the time. One is stuck only if it is never seen free.
  std::optional<std::set<uint64_t>> suspects;
  for (auto pause = std::chrono::microseconds(250); pause < std::chrono::milliseconds(250);
       pause *= 2) {
    const std::optional<Survey> survey = Look(pid, address);
    if (survey && !survey->is_process_busy) {
      if (!survey->file_system) return Safety::kGone;
      if (!IsLocalFileSystem(*survey->file_system)) return Safety::kFileCanHang;
      if (!suspects) suspects = survey->locked_maps;
      std::erase_if(*suspects, [&](uint64_t map) { return !survey->locked_maps.contains(map); });
      if (suspects->empty() && !survey->is_partial) return Safety::kSafe;
    }
    std::this_thread::sleep_for(pause);
  }
  return Safety::kMemoryIsStuck;
}

}  // namespace everflame
