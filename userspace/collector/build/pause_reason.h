#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "userspace/collector/record/raw_profile.h"

namespace everflame {

// `gc_pause` or `safepoint` for a waiting thread that a JVM's pause has stopped, and nothing for
// one that would have waited anyway. `functions` are its innermost user frames, leaf first.
std::optional<std::string_view> PauseReason(const SampleKey& situation,
                                            std::span<const std::string_view> functions);

}  // namespace everflame
