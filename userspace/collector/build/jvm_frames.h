#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "userspace/frames/code.h"

namespace everflame {

// What the names of a JVM's functions, leaf first, say about a thread.

// The `state` of a thread that waits on a futex, if it is one of the JVM's waits.
std::optional<std::string_view> JvmWaitReason(std::span<const std::string_view> functions);
// The innermost frames, which are all that it and PauseReason() need: those of the JVM and of the
// JDK's locks, and the method that called them.
std::span<const Frame> FramesOfJvmWait(std::span<const Frame> frames);

// Whether the VM thread is collecting garbage, as it does for the Serial collector and in pauses.
bool IsCollectingGarbage(std::span<const std::string_view> functions);

}  // namespace everflame
