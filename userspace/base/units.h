#pragma once

#include <cstdint>
#include <string_view>

#include "userspace/base/status.h"

namespace everflame {

// "500ms", "1.5s", "1m30s", "24h" or "7d", in nanoseconds. A bare number is seconds.
absl::StatusOr<int64_t> ParseDuration(std::string_view text);

// "512MiB", "128Mi" or "2GB", in bytes. A bare number is bytes.
absl::StatusOr<int64_t> ParseSize(std::string_view text);

}  // namespace everflame
