#pragma once

#include <absl/status/statusor.h>

#include <string>
#include <string_view>

#include "userspace/profile/profile.h"

namespace everflame {

enum class Format { kPprof, kFolded, kSpeedscope, kHtml, kWeb };

inline bool IsStandardOutput(std::string_view path) { return path == "-" || path == "/dev/stdout"; }

// By the extension. Standard output is folded text.
absl::StatusOr<Format> FormatOfPath(std::string_view path);
// "pprof", "folded", "speedscope" or "html"; and "web", the JSON that the web UI reads.
absl::StatusOr<Format> FormatOfName(std::string_view name);
std::string_view ContentType(Format format);

// pprof, HTML and web hold all of the profile's types; the other formats hold its default type.
std::string Render(const Profile& profile, Format format, std::string_view title);

}  // namespace everflame
