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

// Whether the VM thread is collecting garbage, as it does for the Serial collector and in pauses.
bool IsCollectingGarbage(std::span<const std::string_view> functions);

}  // namespace everflame::hotspot
