#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "userspace/runtime/annotations.h"

namespace everflame::hotspot {

// `gc_pause` or `safepoint` for a waiting thread that a JVM's pause has stopped, and nothing for
// one that would have waited anyway. `functions` are its innermost user frames, leaf first.
std::optional<std::string_view> PauseReason(const Stack& stack, PauseOverlap pause,
                                            std::span<const std::string_view> functions);

}  // namespace everflame::hotspot
