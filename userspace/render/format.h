#pragma once

#include <absl/status/statusor.h>

#include <functional>
#include <string>
#include <string_view>

#include "userspace/analysis/report/report.h"
#include "userspace/profile/profile.h"
#include "userspace/profile/view/view.h"

namespace everflame {

enum class Format { kPprof, kFolded, kSpeedscope, kHtml, kWeb, kTrace };

inline bool IsStandardOutput(std::string_view path) { return path == "-" || path == "/dev/stdout"; }

// By the extension. Standard output is folded text.
absl::StatusOr<Format> FormatOfPath(std::string_view path);
// "pprof", "folded", "speedscope", "trace" or "html"; and "web", the JSON that the web UI reads.
absl::StatusOr<Format> FormatOfName(std::string_view name);
std::string_view ContentType(Format format);
// Fails unless the profile has what the format needs.
absl::Status CheckFormat(Format format, const Profile& profile);

// The part of a profile that a file or a response shows.
struct ShownProfile {
  Profile profile;
  // A page's findings, if they cannot be made from `profile`: they need all of a thread's time.
  std::function<Report()> report;
};

// The result refers to `whole`. It says what it selects, unless whoever shows it will.
absl::StatusOr<ShownProfile> ShowView(const Profile& whole, const View& view,
                                      bool note_selection = true);

// pprof, HTML and web hold all of the profile's types; a trace holds its time; the other formats
// hold its default type.
std::string Render(const Profile& profile, Format format, std::string_view title,
                   const std::function<Report()>& report = {});

}  // namespace everflame
