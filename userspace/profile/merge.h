#pragma once

#include <absl/status/status.h>

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "userspace/profile/builder.h"
#include "userspace/profile/profile.h"
#include "userspace/profile/view/selector.h"

namespace everflame {

// Sums profiles one at a time, and holds only the sum.
//
// The result has every sample type of its parts, and the first part's default. It starts with the
// earliest part and lasts as long as the parts cover: overlaps count once, and gaps not at all.
// So does each agent's time, if the parts come from several.
class ProfileMerger {
 public:
  static constexpr size_t kMaxComments = 64;

  // Adds the samples that `selector` matches. After an error nothing has been added.
  absl::Status Add(const Profile& profile, const Selector& selector = {});

  // The tables and samples so far.
  const Profile& partial_sum() const { return builder_.profile(); }

  Profile Build() &&;

 private:
  struct CoveredTime {
    void Add(int64_t start_unix_ns, int64_t duration_ns);
    int64_t Nanoseconds() const;

    std::map<int64_t, int64_t> ends_by_start;  // Disjoint ranges of Unix time.
    int64_t undated_ns = 0;
  };

  absl::StatusOr<std::vector<size_t>> AddTypes(const Profile& profile);
  void AddTimes(const Profile& profile);
  void AddComments(const std::vector<std::string>& comments);

  ProfileBuilder builder_{std::vector<Profile::ValueType>()};
  size_t default_type_ = 0;
  Profile::ValueType period_type_;
  int64_t period_ = 0;
  CoveredTime time_;
  std::map<Profile::Agent, CoveredTime> agent_times_;
  bool lists_agents_ = false;
  std::vector<std::string> comments_;
  bool comments_left_out_ = false;
};

}  // namespace everflame
