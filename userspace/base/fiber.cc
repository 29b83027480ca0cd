#include "userspace/base/fiber.h"

#include <sys/mman.h>

#include <boost/context/protected_fixedsize_stack.hpp>

// These are null unless the program is linked with that sanitizer.
extern "C" {
[[gnu::weak]] void __sanitizer_start_switch_fiber(void** state, const void* stack, size_t bytes);
[[gnu::weak]] void __sanitizer_finish_switch_fiber(void* state, const void** from, size_t* bytes);
[[gnu::weak]] void* __tsan_create_fiber(unsigned flags);
[[gnu::weak]] void __tsan_destroy_fiber(void* fiber);
[[gnu::weak]] void* __tsan_get_current_fiber();
[[gnu::weak]] void __tsan_switch_to_fiber(void* fiber, unsigned flags);
}

namespace everflame {
namespace {

constexpr size_t kFiberStackBytes = 8 << 20;  // As a thread's.

void LeaveStack(void** state, const void* to_stack, size_t bytes) {
  if (__sanitizer_start_switch_fiber) __sanitizer_start_switch_fiber(state, to_stack, bytes);
}

void EnterStack(void* state, const void** from_stack, size_t* bytes) {
  if (__sanitizer_finish_switch_fiber) __sanitizer_finish_switch_fiber(state, from_stack, bytes);
}

}  // namespace

Fiber::Fiber(std::function<void()> body) {
  namespace context = boost::context;
  context::protected_fixedsize_stack allocator(kFiberStackBytes);
  stack_ = allocator.allocate();
  // The agent samples itself too, and copies a fiber's stack up to the end of its mapping.
  const size_t page_bytes = context::stack_traits::page_size();
  char* const top = static_cast<char*>(stack_.sp) - page_bytes;
  mprotect(top, page_bytes, PROT_NONE);
  body_ = context::fiber(std::allocator_arg,
                         context::preallocated(top, stack_.size - page_bytes, stack_), allocator,
                         [this, body = std::move(body)](context::fiber&& resumer) {
                           EnterStack(nullptr, &resumer_stack_, &resumer_stack_bytes_);
                           resumer_ = std::move(resumer);
                           body();
                           // With a null state, ASan would free frames that have yet to return.
                           void* state = nullptr;
                           LeaveStack(&state, resumer_stack_, resumer_stack_bytes_);
                           return std::move(resumer_);
                         });
  if (__tsan_create_fiber) race_detector_fiber_ = __tsan_create_fiber(0);
}

Fiber::~Fiber() {
  if (race_detector_fiber_) __tsan_destroy_fiber(race_detector_fiber_);
}

bool Fiber::Resume() {
  void* const thread = race_detector_fiber_ ? __tsan_get_current_fiber() : nullptr;
  void* state = nullptr;
  LeaveStack(&state, static_cast<const char*>(stack_.sp) - stack_.size, stack_.size);
  if (thread) __tsan_switch_to_fiber(race_detector_fiber_, 0);
  body_ = std::move(body_).resume();
  if (thread) __tsan_switch_to_fiber(thread, 0);
  EnterStack(state, nullptr, nullptr);
  return static_cast<bool>(body_);
}

void Fiber::Suspend() {
  void* state = nullptr;
  LeaveStack(&state, resumer_stack_, resumer_stack_bytes_);
  resumer_ = std::move(resumer_).resume();
  EnterStack(state, &resumer_stack_, &resumer_stack_bytes_);
}

}  // namespace everflame
