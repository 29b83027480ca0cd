#include "userspace/profile/codec/recorded_time.h"

#include <fmt/core.h>
#include <re2/re2.h>

#include <cstdlib>

#include "userspace/base/clock.h"
#include "userspace/profile/codec/input_limits.h"

namespace everflame {

std::vector<std::string> RecordedTimeComments(const Profile& profile) {
  std::vector<std::string> comments;
  for (const auto& [agent, ns] : profile.recorded_ns) {
    if (std::abs(profile.duration_ns - ns) <= profile.duration_ns / 1000) continue;
    if (comments.size() + profile.comments.size() >= kMaxProfileComments) break;
    comments.push_back(fmt::format("recorded {} ms: node={}{}{}", ns / kMillisecond, agent.node,
                                   agent.peer.empty() ? "" : " peer=", agent.peer));
  }
  return comments;
}

void TakeRecordedTimeComments(Profile& profile) {
  static const RE2 kComment(R"((?s)recorded (\d{1,12}) ms: node=(.*?)(?: peer=(\S+))?)");
  std::erase_if(profile.comments, [&](const std::string& comment) {
    int64_t ms = 0;
    Profile::Agent agent;
    if (!RE2::FullMatch(comment, kComment, &ms, &agent.node, &agent.peer)) return false;
    profile.recorded_ns[agent] = ms * kMillisecond;
    return true;
  });
}

}  // namespace everflame
