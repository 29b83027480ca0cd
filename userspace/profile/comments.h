#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace everflame {

constexpr std::string_view kLostComment = "samples lost";
constexpr std::string_view kDiscardedComment = "discarded";
constexpr std::string_view kTruncatedComment = "stacks truncated";
// Each of these is followed by a list.
constexpr std::string_view kMissingPeersComment = "These peers did not reply: ";
constexpr std::string_view kMissingAgentsComment = "Did not reply: ";  // Of `query`, and captures.
constexpr std::string_view kChildrenComment =
    "-p leaves out the children that were already running: ";

// A comment such as "samples lost (ring_full): 12", which begins with one of the above.
struct CountComment {
  std::string_view reason() const {
    const std::string_view rest = subject.substr(subject.find('(') + 1);
    return rest.substr(0, rest.rfind(')'));
  }

  std::string_view subject;  // All before the number.
  int64_t count = 0;
};

std::optional<CountComment> ParseCountComment(std::string_view comment);

// Counts of one subject are summed, and other comments are kept once. False if there is no room.
bool MergeComment(const std::string& comment, size_t max_comments, std::vector<std::string>& all);

}  // namespace everflame
