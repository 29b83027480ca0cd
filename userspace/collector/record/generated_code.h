#pragma once

#include "bpf/abi/record.h"
#include "userspace/collector/record/raw_profile.h"
#include "userspace/targets/image_context.h"

namespace everflame {

// Names one process's generated code from its perf map.
class GeneratedCode {
 public:
  // `root` may be null, and then nothing has a name.
  GeneratedCode(const thread_identity& who, const std::shared_ptr<ProcessRoot>& root,
                ImageContext& context);

  // The frame is valid until the next ReleaseFrames().
  Frame Name(uint64_t address, int64_t sample_ns);
  void ReleaseFrames() { in_use_.clear(); }
  // Gives up half of a large perf map, for good.
  void Shrink();
  // For when the process has ended: its perf map may go with it.
  void Finish();

 private:
  void Poll();

  ImageContext& context_;
  SharedBudget::Share memory_;
  std::shared_ptr<UnnamedCode> unnamed_;  // Holds the perf map.
  std::optional<uint64_t> polled_in_batch_;
  int64_t unix_offset_ns_;
  uint64_t counted_bad_lines_ = 0;
  uint64_t counted_dropped_entries_ = 0;
  std::vector<std::shared_ptr<const NamedCode>> in_use_;
};

}  // namespace everflame
