#pragma once

#include <set>
#include <vector>

#include "tests/replay/support/span_index.h"
#include "tests/replay/support/system.h"

namespace everflame::replay {

// Answers from a case alone. What the case lacks fails as if its process had gone.
class ReplayingSystem final : public System {
 public:
  explicit ReplayingSystem(const pb::Case& recorded);

  // Describes each read that the case could not answer.
  const std::vector<std::string>& misses() const { return misses_; }

 private:
  Opened Open(std::optional<int> directory, const std::string& path, const Call& call) override;
  long Reopen(const Call& call) override;
  long Read(int file, uint64_t offset, std::span<uint8_t> out, const Call& call) override;
  long ReadMemory(pid_t pid, std::span<const iovec> ranges, std::span<uint8_t> out,
                  const Call& call) override;
  long Inspect(int file, struct statx& status, const Call& call) override;

  const pb::Lookup* Find(std::optional<int> directory, const std::string& path) const;
  const pb::Lookup* FindThroughOtherThreads(std::string_view path) const;

  std::map<std::pair<std::optional<int>, std::string>, std::vector<const pb::Lookup*>> lookups_;
  std::map<int, std::string> paths_;  // Of files, for messages.
  std::map<int, SpanIndex> contents_;
  std::map<pid_t, SpanIndex> memories_;
  std::map<uint32_t, std::set<uint32_t>> threads_;  // By process.
  std::vector<std::string> misses_;
};

}  // namespace everflame::replay
