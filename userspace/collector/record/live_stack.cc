#include "userspace/collector/record/live_stack.h"

#include <sys/resource.h>

#include <ranges>

#include "userspace/base/clock.h"
#include "userspace/base/page.h"

namespace everflame {
namespace {

constexpr size_t kMaxReadsPerWalk = 512;
constexpr int64_t kMaxBlockedPerWalkNs = kSecond;

rusage OwnUsage() {
  rusage usage{};
  getrusage(RUSAGE_THREAD, &usage);
  return usage;
}

}  // namespace

const LiveStack::Chunk* LiveStack::Fetch(uint64_t address, uint64_t top) {
  if (memory_ == nullptr || ++reads_ > kMaxReadsPerWalk || blocked_ns_ > kMaxBlockedPerWalkNs) {
    return nullptr;
  }
  Chunk chunk{.address = address / PageBytes() * PageBytes()};
  const size_t pages = std::max(pages_per_read_, (address + 7 - chunk.address) / PageBytes() + 1);
  chunk.bytes.resize(std::min(pages * PageBytes(), top - chunk.address));
  // The kernel counts a fault on another process's page against the thread that caused it.
  const rusage before = OwnUsage();
  const int64_t start_ns = MonotonicNs();
  chunk.bytes.resize(memory_->ReadSome(chunk.address, chunk.bytes));
  const rusage after = OwnUsage();
  if (after.ru_nvcsw != before.ru_nvcsw) blocked_ns_ += MonotonicNs() - start_ns;
  if (after.ru_minflt + after.ru_majflt == before.ru_minflt + before.ru_majflt) {
    found_all_untouched_ = false;
  }
  if (address + 8 > chunk.address + chunk.bytes.size()) return nullptr;
  return &chunks_.emplace_back(std::move(chunk));
}

std::optional<uint64_t> LiveStack::ReadWord(uint64_t address, StackCopy::Gap gap, uint64_t top) {
  frames_before_gap_ = std::min(frames_before_gap_.value_or(SIZE_MAX), frames_.size());
  went_beyond_copy_ = went_beyond_copy_ || gap == StackCopy::Gap::kBeyondCopy;
  const auto newest_first = std::views::reverse(chunks_);
  const auto known = std::ranges::find_if(newest_first, [&](const Chunk& chunk) {
    return address - chunk.address <= chunk.bytes.size() - 8;
  });
  const Chunk* chunk = known != newest_first.end() ? &*known : Fetch(address, top);
  if (chunk == nullptr) {
    has_failed_ = true;
    return std::nullopt;
  }
  uint64_t word = 0;
  std::memcpy(&word, chunk->bytes.data() + (address - chunk->address), sizeof(word));
  return word;
}

}  // namespace everflame
