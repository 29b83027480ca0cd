#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "userspace/api/stall_marks.h"
#include "userspace/base/status.h"
#include "userspace/profile/profile.h"
#include "userspace/profile/view/selector.h"
#include "userspace/profile/view/timeline.h"
#include "userspace/profile/view/unix_range.h"

namespace everflame {

// The response header that lists, with commas between them, the peers that did not reply.
constexpr const char* kMissingPeersHeader = "X-Everflame-Missing-Peers";

// Asks about the time [from, to).
struct ProfileQuery {
  UnixRange range() const { return {from_unix_ns, to_unix_ns}; }

  int64_t from_unix_ns = 0;
  int64_t to_unix_ns = 0;
  std::string selector_text;
  Selector selector;
  bool local_only = false;  // `local=true` in a URL: ask no peers.
  // The labels that the response keeps; all of them if absent. Fewer labels make it smaller, and
  // leave more room for detail. `labels=a,b` in a URL, and `labels=none` for an empty list.
  std::optional<std::vector<std::string>> labels;
  // A timeline's points are what whole steps would hold at each agent's recorded rate.
  bool whole_steps = false;
  // The same for only the last of several steps. Steps for which an agent is still to close a
  // window are left out.
  bool whole_last_step = false;
  bool wants_stalls = false;  // With a timeline.

  void ScaleSteps(Timeline& timeline, int64_t step_ns) const {
    if (whole_steps) {
      timeline.ScaleToWholeSteps(step_ns);
    } else if (whole_last_step && timeline.recorded.size() > 1) {
      timeline.ScaleToWholeSteps(step_ns, timeline.recorded.rbegin()->first);
    }
  }
};

struct QueryResult {
  // Has every recorded type. Without data it has no samples, and its start and duration are 0.
  Profile profile;
  std::vector<std::string> missing_peers;
  UnixRange covered;  // From the first moment that the response counts to the last.
  UnixRange
      sampled;  // When its samples were taken: wider, if it has a share of a window or roll-up.

  int64_t RecordedNs() const { return profile.duration_ns; }
};

struct TimelineResult {
  Timeline timeline;  // Lists every recorded type, even without data.
  std::vector<std::string> missing_peers;
  UnixRange covered;
  Profile::AgentTimes recorded_ns;  // Of each agent that replied, if there are peers.
  StallMarks stalls;

  int64_t RecordedNs() const { return timeline.RecordedNs(); }
};

// Serves queries about the past, from any number of threads at once.
class ProfileSource {
 public:
  static constexpr int64_t kMaxSteps = 11'000;

  virtual ~ProfileSource() = default;

  // GET /api/v1/profile
  virtual absl::StatusOr<QueryResult> Merged(const ProfileQuery& query) = 0;
  // GET /api/v1/timeline. Steps end at from + k * step_ns, for k from 1 to at most kMaxSteps. One
  // step as long as the range lists the label sets.
  virtual absl::StatusOr<TimelineResult> Timeline(const ProfileQuery& query, int64_t step_ns) = 0;
};

}  // namespace everflame
