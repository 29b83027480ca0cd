#pragma once

#include <absl/status/statusor.h>

#include <string>
#include <string_view>

#include "userspace/profile/profile.h"

namespace everflame {

// Reads pprof or folded text, gzipped or not, whichever the content is, within input_limits.h.
// For other formats, the error has a command that converts `path`.
absl::StatusOr<Profile> ParseProfile(std::string_view content, std::string_view path = "FILE");

// The same from a file, or from standard input if `path` is "-". Errors name the file.
absl::StatusOr<Profile> LoadProfile(const std::string& path);

// How messages refer to that file.
std::string NameOfInput(const std::string& path);

}  // namespace everflame
