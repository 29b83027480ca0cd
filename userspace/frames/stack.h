#pragma once

#include <absl/container/flat_hash_set.h>

#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "userspace/frames/code.h"

namespace everflame {

// Why a walk ended. The stack is complete only with kRoot.
enum class WalkEnd : uint8_t {
  kRoot,
  kDepthLimit,
  kOutsideCopy,
  kUnmappedCode,
  kNoUnwindData,
  kBadFrame,
  kUnreadable,      // The kernel could not copy a part of the stack, or we could not read it.
  kNoAddressSpace,  // The process was in exit or exec.
  kCodeReplaced,    // A runtime has changed its code since the sample, or has exited.
  kRuntimeTooSlow,  // Reading a runtime's structures has used up its share of our time.
};

// Frames, leaf first, that keep their code alive.
struct Stack {
  bool truncated() const { return end != WalkEnd::kRoot; }
  size_t MemoryBytes() const {
    return sizeof(Stack) + frames.size() * sizeof(Frame) + owners.capacity() * sizeof(owners[0]);
  }

  std::vector<Frame> frames;
  std::vector<std::shared_ptr<const Code>> owners;
  WalkEnd end = WalkEnd::kRoot;
  size_t hash = 0;
};
using StackPtr = std::shared_ptr<const Stack>;

// Why a stack is truncated, as metrics and comments say it.
std::string_view ReasonOf(WalkEnd end);

// Makes equal stacks one object, so that they compare by address.
class StackInterner {
 public:
  StackPtr Intern(std::span<const Frame> frames, WalkEnd end);

  size_t bytes() const { return bytes_; }
  void Clear();

 private:
  struct Key {
    std::span<const Frame> frames;
    WalkEnd end;
    size_t hash;
  };
  struct Hash {
    using is_transparent = void;
    size_t operator()(const Key& key) const { return key.hash; }
    size_t operator()(const StackPtr& stack) const { return stack->hash; }
  };
  struct Equal {
    using is_transparent = void;
    bool operator()(const StackPtr& left, const StackPtr& right) const { return left == right; }
    bool operator()(const StackPtr& stack, const Key& key) const;
  };

  absl::flat_hash_set<StackPtr, Hash, Equal> stacks_;
  size_t bytes_ = 0;
};

}  // namespace everflame
