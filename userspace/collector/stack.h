#pragma once

#include <absl/container/flat_hash_set.h>

#include <memory>
#include <span>
#include <vector>

#include "userspace/process/code.h"

namespace everflame {

// Frames, leaf first, that keep their code alive.
struct Stack {
  std::vector<Frame> frames;
  std::vector<std::shared_ptr<const Code>> owners;
  bool truncated = false;
  size_t hash = 0;
};
using StackPtr = std::shared_ptr<const Stack>;

// Makes equal stacks one object, so that they compare by address.
class StackInterner {
 public:
  StackPtr Intern(std::span<const Frame> frames, bool truncated);

  size_t bytes() const { return bytes_; }
  void Clear();

 private:
  struct Key {
    std::span<const Frame> frames;
    bool truncated;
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
