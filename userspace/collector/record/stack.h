#pragma once

#include <absl/container/flat_hash_set.h>

#include <memory>
#include <span>
#include <vector>

#include "userspace/unwind/walker.h"

namespace everflame {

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
