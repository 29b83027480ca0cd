#pragma once

#include <absl/functional/function_ref.h>

#include "userspace/base/clock.h"
#include "userspace/kernel/kernel_control.h"
#include "userspace/process/memory.h"
#include "userspace/process/process_root.h"
#include "userspace/telemetry/session_stats.h"
#include "userspace/unwind/address_space.h"

// What the collector offers to runtimes.
namespace everflame {

struct RuntimeOptions {
  bool probe_pauses = false;
  bool sample_allocations = false;
  size_t max_probed_processes = 0;
  size_t max_cache_bytes = 256 << 20;  // What one type of runtime can read again, in all processes.
  size_t max_names_bytes = 16 << 20;   // The names of one process's code that it cannot.
  size_t max_read_bytes = 2 << 20;     // Of such names, in one drain.
};

// Why the kernel's ring should be drained sooner than usual.
struct Urgency {
  bool code_is_short_lived = false;  // It may soon be replaced, or its process end.
  bool needs_live_process = false;   // Frames can be named only until their process exits.
};

// One session's side.
struct RuntimeContext {
  const RuntimeOptions options;
  KernelControl& kernel;
  const std::shared_ptr<DescriptorCache> descriptors;
  const int64_t start_ns = MonotonicNs();
  uint64_t drain = 0;  // Counts them. What is read from a target is checked once in each.
  Urgency urgency;     // Of the samples in this drain.
  SessionStats::Counts discarded;
};

// One executable mapping.
struct MappedCode {
  uint64_t start = 0;
  std::string_view path;
  bool may_be_generated = false;       // Anonymous or shared memory.
  const CodeRegion* region = nullptr;  // Null until its file has been opened.
};

// One process's side, between two execs.
class RuntimeHost : public AddressSpace {
 public:
  virtual uint64_t id() const = 0;  // Unique in a session.
  // From its latest record. The thread is our way into /proc: the leader may have exited.
  virtual const thread_identity& latest() const = 0;
  virtual const ProcessMemory& memory() const = 0;
  // Null if it could not be opened.
  virtual std::shared_ptr<ProcessRoot> root() = 0;

  // The start of the lowest mapping that matches. FindRegion() opens its file.
  virtual std::optional<uint64_t> FindMapping(
      absl::FunctionRef<bool(const MappedCode&)> matches) = 0;
  // The very inode that is mapped there, which uprobes need. A region's ElfFile may read another
  // with the same bytes. Empty on failure.
  virtual Descriptor OpenInode(uint64_t address) = 0;
};

}  // namespace everflame
