#pragma once

#include <absl/status/statusor.h>

#include <string>
#include <string_view>

namespace everflame {

inline bool IsGzip(std::string_view bytes) { return bytes.starts_with("\x1f\x8b"); }

std::string Gzip(std::string_view bytes);

// Refuses content of more than `max_bytes` without first holding that much.
absl::StatusOr<std::string> Gunzip(std::string_view bytes, size_t max_bytes);
// Of a file with several members, reads and checks only the first.
absl::StatusOr<std::string> GunzipFirstMember(std::string_view bytes, size_t max_bytes);

}  // namespace everflame
