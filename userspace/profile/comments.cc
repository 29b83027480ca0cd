#include "userspace/profile/comments.h"

#include "userspace/base/text.h"
#include "userspace/profile/profile.h"

namespace everflame {

std::optional<CountComment> ParseCountComment(std::string_view comment) {
  if (!comment.starts_with(kLostComment) && !comment.starts_with(kDiscardedComment) &&
      !comment.starts_with(kTruncatedComment)) {
    return std::nullopt;
  }
  const std::string_view subject = comment.substr(0, comment.rfind(' ') + 1);
  const std::optional<int64_t> count = ParseInteger<int64_t>(comment.substr(subject.size()));
  if (!subject.ends_with("): ") || !count || *count < 0) return std::nullopt;
  return CountComment{subject, *count};
}

bool MergeComment(const std::string& comment, size_t max_comments, std::vector<std::string>& all) {
  const std::optional<CountComment> added = ParseCountComment(comment);
  for (std::string& kept : all) {
    if (!added && kept == comment) return true;
    const std::optional<CountComment> sum = added ? ParseCountComment(kept) : std::nullopt;
    if (!added || !sum || sum->subject != added->subject) continue;
    kept = std::string(sum->subject) + std::to_string(SaturatingAdd(sum->count, added->count));
    return true;
  }
  if (all.size() >= max_comments) return false;
  all.push_back(comment);
  return true;
}

}  // namespace everflame
