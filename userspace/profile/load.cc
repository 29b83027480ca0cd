#include "userspace/profile/load.h"

#include <unistd.h>

#include "userspace/base/files.h"
#include "userspace/base/status.h"
#include "userspace/base/text.h"
#include "userspace/profile/folded.h"
#include "userspace/profile/gzip.h"
#include "userspace/profile/idle.h"
#include "userspace/profile/input_limits.h"
#include "userspace/profile/pprof.h"

namespace everflame {
namespace {

absl::StatusOr<Profile> ParseUncompressed(std::string_view content) {
  if (Trim(content).empty()) return InvalidInput("it is empty; expected pprof or folded text");
  if (content.starts_with("\xff\xfe") || content.starts_with("\xfe\xff")) {
    return InvalidInput("it is UTF-16 text; save it as UTF-8");
  }
  if (content.starts_with("<!") || content.starts_with("{\"")) {
    return InvalidInput("HTML and JSON cannot be read back; use the pprof or folded file");
  }
  // Text has no NUL, and every pprof message has one: the length of its first string.
  const bool is_text = content.find('\0') == std::string_view::npos;
  if (is_text) return DecodeFolded(content);
  ASSIGN_OR_RETURN(Profile profile, DecodePprof(content));
  MarkIdle(profile);
  return profile;
}

}  // namespace

absl::StatusOr<Profile> ParseProfile(std::string_view content) {
  if (!IsGzip(content)) return ParseUncompressed(content);
  ASSIGN_OR_RETURN(const std::string uncompressed, Gunzip(content, kMaxProfileBytes));
  return ParseUncompressed(uncompressed);
}

absl::StatusOr<Profile> LoadProfile(const std::string& path) {
  const bool is_stdin = path == "-";
  ASSIGN_OR_RETURN(const std::string content, is_stdin ? ReadAll(STDIN_FILENO, kMaxProfileBytes)
                                                       : ReadFile(path, kMaxProfileBytes));
  absl::StatusOr<Profile> profile = ParseProfile(content);
  if (profile.ok()) return profile;
  return InvalidInput("{}: {}", is_stdin ? "standard input" : ToPrintable(path),
                      Message(profile.status()));
}

}  // namespace everflame
