#include "tests/fuzz/checked_walk.h"

namespace everflame::fuzz {

const CodeRegion* SnapshotSpace::FindRegion(uint64_t address) {
  const auto holds = [&](const CodeRegion& region) {
    return address >= region.start && address < region.end;
  };
  for (const CodeRegion& region : files_) {
    if (holds(region)) return &region;
  }
  return holds(generated_) ? &generated_ : nullptr;
}

WalkEnd CheckedWalk(const Sample& sample, AddressSpace& space, std::vector<Frame>& frames) {
  constexpr size_t kMaxDepth = 48;
  frames.clear();
  const WalkEnd end = WalkStack(sample.registers, sample.stack, space, kMaxDepth, frames);
  REQUIRE(frames.size() <= kMaxDepth);
  REQUIRE(end != WalkEnd::kDepthLimit || frames.size() == kMaxDepth);
  for (const Frame& frame : frames) REQUIRE(frame.code != nullptr);
  return end;
}

}  // namespace everflame::fuzz
