#include "userspace/frames/stack.h"

#include <algorithm>

namespace everflame {

std::string_view ReasonOf(WalkEnd end) {
  switch (end) {
    case WalkEnd::kDepthLimit:
      return "too_deep";
    case WalkEnd::kOutsideCopy:
      return "beyond_copy";
    case WalkEnd::kUnreadable:
      return "stack_unreadable";
    case WalkEnd::kUnmappedCode:
      return "unmapped_code";
    case WalkEnd::kNoUnwindData:
      return "no_unwind_data";
    case WalkEnd::kBadFrame:
      return "bad_frame";
    case WalkEnd::kNoAddressSpace:
      return "exit_or_exec";
    case WalkEnd::kCodeReplaced:
      return "code_replaced";
    case WalkEnd::kRuntimeTooSlow:
      return "runtime_too_slow";
    case WalkEnd::kRoot:
      break;
  }
  return {};
}

bool StackInterner::Equal::operator()(const StackPtr& stack, const Key& key) const {
  return stack->hash == key.hash && stack->end == key.end &&
         std::ranges::equal(stack->frames, key.frames);
}

StackPtr StackInterner::Intern(std::span<const Frame> frames, WalkEnd end) {
  static_assert(std::has_unique_object_representations_v<Frame>);
  const std::string_view bytes(reinterpret_cast<const char*>(frames.data()), frames.size_bytes());
  const Key key{frames, end, absl::Hash<std::string_view>()(bytes)};
  if (const auto found = stacks_.find(key); found != stacks_.end()) return *found;

  auto stack = std::make_shared<Stack>(
      Stack{.frames = {frames.begin(), frames.end()}, .end = end, .hash = key.hash});
  for (const Frame& frame : frames) {
    if (stack->owners.empty() || stack->owners.back().get() != frame.code) {
      stack->owners.push_back(frame.code->shared_from_this());
    }
  }
  bytes_ += stack->MemoryBytes();
  return *stacks_.insert(std::move(stack)).first;
}

void StackInterner::Clear() {
  stacks_.clear();
  bytes_ = 0;
}

}  // namespace everflame
