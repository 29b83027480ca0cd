#pragma once

#include "tests/fuzz/snapshot.h"
#include "userspace/unwind/walker.h"

namespace everflame::fuzz {

// A process in which all code is generated, apart from the files that are added.
class SnapshotSpace final : public AddressSpace {
 public:
  explicit SnapshotSpace(MemorySource memory, FrameUnwinder* runtime = nullptr)
      : memory_(std::move(memory)), runtime_(runtime) {}

  // Before the first walk.
  void AddFile(const CodeRegion& region) { files_.push_back(region); }

  const CodeRegion* FindRegion(uint64_t address) override;
  Frame NameGeneratedCode(uint64_t address) override { return {&generated_code_, address}; }
  size_t ReadCode(uint64_t address, std::span<uint8_t> out) override {
    return memory_(address, out);
  }
  std::span<FrameUnwinder* const> unwinders() override {
    return {&runtime_, runtime_ != nullptr ? 1U : 0U};
  }

 private:
  const MemorySource memory_;
  FrameUnwinder* const runtime_;
  const Code generated_code_{Code::Kind::kGenerated};
  const CodeRegion generated_{.start = 1 << 16, .end = uint64_t{1} << 47};
  std::vector<CodeRegion> files_;
};

// Walks into an emptied `frames`, and checks what holds for any stack.
WalkEnd CheckedWalk(const Sample& sample, AddressSpace& space, std::vector<Frame>& frames);

}  // namespace everflame::fuzz
