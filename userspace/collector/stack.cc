#include "userspace/collector/stack.h"

#include <algorithm>

namespace everflame {

bool StackInterner::Equal::operator()(const StackPtr& stack, const Key& key) const {
  return stack->hash == key.hash && stack->truncated == key.truncated &&
         std::ranges::equal(stack->frames, key.frames);
}

StackPtr StackInterner::Intern(std::span<const Frame> frames, bool truncated) {
  static_assert(std::has_unique_object_representations_v<Frame>);
  const std::string_view bytes(reinterpret_cast<const char*>(frames.data()), frames.size_bytes());
  const Key key{frames, truncated, absl::Hash<std::string_view>()(bytes)};
  if (const auto found = stacks_.find(key); found != stacks_.end()) return *found;

  auto stack = std::make_shared<Stack>(
      Stack{.frames = {frames.begin(), frames.end()}, .truncated = truncated, .hash = key.hash});
  for (const Frame& frame : frames) {
    if (stack->owners.empty() || stack->owners.back().get() != frame.code) {
      stack->owners.push_back(frame.code->shared_from_this());
    }
  }
  bytes_ += sizeof(Stack) + frames.size_bytes() + stack->owners.capacity() * sizeof(StackPtr);
  return *stacks_.insert(std::move(stack)).first;
}

void StackInterner::Clear() {
  stacks_.clear();
  bytes_ = 0;
}

}  // namespace everflame
