#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "userspace/frames/code.h"

namespace everflame::hotspot {

// What the names of a JVM's functions, leaf first, say about a thread.

constexpr size_t kTellingJvmFrames = 24;  // Java frames lie below those of libjvm.so.

// The `state` of a thread that waits on a futex, if it is one of the JVM's waits.
std::optional<std::string_view> JvmWaitReason(std::span<const std::string_view> functions);
// The innermost frames, which are all that it and PauseReason() need: those of the JVM and of the
// JDK's locks, and the method that called them.
size_t CountFramesOfJvmWait(std::span<const Frame> frames);

// What the Java frames alone say of a wait on a futex. Native frames have no names yet.
struct JavaWait {
  enum class Kind : uint8_t {
    kOther,
    kInVm,        // It may be entering a monitor.
    kForNotify,   // In Object.wait(), which ends by entering one.
    kParkedLock,  // For a lock of java.util.concurrent.
  };

  Kind kind = Kind::kOther;
  // The innermost method, or for a parked thread the innermost that surely has the lock at hand.
  size_t frame = 0;
  std::string_view lock_class;  // Of a parked thread, unless it comes back from a condition.
  bool is_timed = false;
};
JavaWait ReadJavaWait(std::span<const Frame> frames);

// Such as ReentrantLock, with its package, if `name` is of one of the JDK's locks or lies in one.
std::string_view LockClassAround(std::string_view name);

// Whether the VM thread is collecting garbage, as it does for the Serial collector and in pauses.
bool IsCollectingGarbage(std::span<const std::string_view> functions);

}  // namespace everflame::hotspot
