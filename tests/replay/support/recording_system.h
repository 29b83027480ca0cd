#pragma once

#include <tuple>

#include "tests/replay/support/span_index.h"
#include "tests/replay/support/system.h"

namespace everflame::replay {

// Lets the kernel answer, and adds to the case each answer that is news.
class RecordingSystem final : public System {
 public:
  // Also notes the time, the vDSO and the other facts about this process.
  explicit RecordingSystem(pb::Case& recorded);

 private:
  using Spans = google::protobuf::RepeatedPtrField<pb::Span>;

  Opened Open(std::optional<int> directory, const std::string& path, const Call& call) override;
  long Reopen(const Call& call) override { return CallKernel(call); }
  long Read(int file, uint64_t offset, std::span<uint8_t> out, const Call& call) override;
  long ReadMemory(pid_t pid, std::span<const iovec> ranges, std::span<uint8_t> out,
                  const Call& call) override;
  long Inspect(int file, struct statx& status, const Call& call) override;

  int FileOf(long fd);
  void NoteStatus(int file, const struct statx& status);
  void NoteSpan(uint64_t position, std::span<const uint8_t> bytes, std::optional<int> stop,
                SpanIndex& index, Spans& spans) const;

  pb::Case& case_;
  std::map<std::tuple<uint64_t, uint64_t, uint64_t>, int> files_;  // By mount, device and inode.
  std::map<std::pair<std::optional<int>, std::string>, const pb::Lookup*> last_lookups_;
  std::map<int, SpanIndex> contents_;
  std::map<pid_t, std::pair<pb::Memory*, SpanIndex>> memories_;
};

// Cuts /proc/kallsyms down to the neighbours of the records' kernel frames.
void TrimKernelSymbols(pb::Case& recorded);

}  // namespace everflame::replay
