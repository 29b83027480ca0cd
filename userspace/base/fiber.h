#pragma once

#include <boost/context/fiber.hpp>
#include <boost/context/stack_context.hpp>
#include <functional>

namespace everflame {

// A function with a stack of its own, which one thread can begin and another continue. It must not
// keep a thread_local, or a lock that knows its owner, across Suspend().
class Fiber {
 public:
  explicit Fiber(std::function<void()> body);
  Fiber(const Fiber&) = delete;
  Fiber& operator=(const Fiber&) = delete;
  ~Fiber();

  // Runs the body until it suspends itself, which gives true, or ends.
  bool Resume();
  // Called by the body.
  void Suspend();

 private:
  boost::context::stack_context stack_;
  boost::context::fiber body_;
  boost::context::fiber resumer_;

  // For the sanitizers, which must be told of each change of stacks.
  const void* resumer_stack_ = nullptr;
  size_t resumer_stack_bytes_ = 0;
  void* race_detector_fiber_ = nullptr;
};

}  // namespace everflame
