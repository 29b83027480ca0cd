#pragma once

#include <sys/types.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <set>

struct bpf_link;
struct bpf_object;

namespace everflame {

// Says whether a uprobe can be set or removed without stalling the machine.
//
// For both, the kernel stops every fork. It then waits for the forks that are under way, locks the
// memory map of each process that maps the file, and reads the file's page. Any of these can take
// for ever. The guard looks first, and itself waits for no lock and no file system.
class UprobeGuard {
 public:
  enum class Safety {
    kSafe,
    kGone,           // The process has exited, or maps no file at that address.
    kFileCanHang,    // Its file system is not known to be local.
    kMemoryIsStuck,  // For now.
    kCannotTell,     // The kernel refused the program that looks.
  };

  explicit UprobeGuard(const bpf_object& programs);

  // For the file that `pid` maps at `address`. It takes a quarter of a second to call a lock stuck.
  Safety Check(pid_t pid, uint64_t address) const;
  // Those that Check() needs.
  std::set<int> descriptors() const;

 private:
  struct Survey {
    bool is_process_busy = false;
    bool is_partial = false;
    std::optional<uint32_t> file_system;
    std::set<uint64_t> locked_maps;  // Those that the kernel would wait for.
  };

  std::optional<Survey> Look(pid_t pid, uint64_t address) const;

  int question_fd_ = -1;
  std::shared_ptr<bpf_link> iterator_;
};

}  // namespace everflame
