#include "userspace/profile/codec/load.h"

#include <unistd.h>

#include "userspace/base/files.h"
#include "userspace/base/status.h"
#include "userspace/base/text.h"
#include "userspace/profile/codec/folded.h"
#include "userspace/profile/codec/folded_line.h"
#include "userspace/profile/codec/foreign_formats.h"
#include "userspace/profile/codec/gzip.h"
#include "userspace/profile/codec/input_limits.h"
#include "userspace/profile/codec/pprof.h"
#include "userspace/profile/idle.h"

namespace everflame {
namespace {

absl::StatusOr<Profile> ParseUncompressed(std::string_view content, std::string_view path,
                                          bool was_gzipped) {
  if (Trim(WithoutByteOrderMark(content)).empty()) {
    return InvalidInput("it is empty; expected pprof or folded text");
  }
  const std::optional<std::string> foreign =
      DescribeForeignFormat(content, was_gzipped ? "FILE" : path);
  if (foreign) return InvalidInput("{}{}", was_gzipped ? "once gunzipped, " : "", *foreign);
  if (IsText(content)) return DecodeFolded(content);
  ASSIGN_OR_RETURN(Profile profile, DecodePprof(content));
  MarkIdle(profile);
  return profile;
}

}  // namespace

absl::StatusOr<Profile> ParseProfile(std::string_view content, std::string_view path) {
  if (!IsGzip(content)) return ParseUncompressed(content, path, /*was_gzipped=*/false);
  ASSIGN_OR_RETURN(const std::string uncompressed, Gunzip(content, kMaxProfileBytes));
  return ParseUncompressed(uncompressed, path, /*was_gzipped=*/true);
}

absl::StatusOr<Profile> LoadProfile(const std::string& path) {
  const bool is_stdin = path == "-";
  ASSIGN_OR_RETURN(const std::string content, is_stdin ? ReadAll(STDIN_FILENO, kMaxProfileBytes)
                                                       : ReadFile(path, kMaxProfileBytes));
  absl::StatusOr<Profile> profile = ParseProfile(content, is_stdin ? "FILE" : path);
  if (profile.ok()) return profile;
  return InvalidInput("{}: {}", NameOfInput(path), Message(profile.status()));
}

std::string NameOfInput(const std::string& path) {
  return path == "-" ? "standard input" : ToPrintable(path);
}

}  // namespace everflame
