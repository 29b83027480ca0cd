#pragma once

#include <absl/status/status.h>

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "userspace/profile/builder.h"
#include "userspace/profile/profile.h"
#include "userspace/profile/view/selector.h"

namespace everflame {

// The samples and labels that somebody wants.
struct SampleFilter {
  Selector selector;
  std::optional<std::vector<std::string>> labels;  // All of them if absent.
  bool stacks = true;
  bool high_cardinality_labels = true;  // The selector sees them either way.
};

// Sums profiles one at a time, and holds only the sum. Levels are averaged, as profile.h says.
//
// The result has every sample type of its parts, and the first part's default. It starts with the
// earliest part and lasts as long as the parts cover: overlaps count once, and gaps not at all.
// So does each agent's time, if the parts come from several.
class ProfileMerger {
 public:
  static constexpr size_t kMaxComments = 64;

  ProfileMerger() = default;
  // For one agent's parts. They follow each other even if their times overlap, for then the clock
  // was set back. The result begins with `types`.
  static ProfileMerger InSequence(std::vector<Profile::ValueType> types);

  // Adds the samples that `selector` matches. After an error nothing has been added.
  absl::Status Add(const Profile& profile, const Selector& selector = {});

  // The same in steps: the header once, and if that succeeds, the samples in any portions.
  absl::Status AddHeader(const Profile& profile);
  void AddSamples(const Profile& profile, std::span<const Profile::Sample> samples,
                  const SampleFilter& filter);

  // Replaces the samples so far with those that `rewrite` makes of them. It keeps their types.
  void Rewrite(absl::FunctionRef<Profile(Profile)> rewrite);

  // The tables and samples so far. Levels are still zero.
  const Profile& partial_sum() const { return builder_.profile(); }

  Profile Build() && { return TakeSum(); }

 private:
  struct CoveredTime {
    void Add(int64_t start_unix_ns, int64_t duration_ns);
    int64_t Nanoseconds() const;

    std::map<int64_t, int64_t> ends_by_start;  // Disjoint ranges of Unix time.
    int64_t undated_ns = 0;
  };

  absl::Status AddTypes(const Profile& profile);
  void AddTimes(const Profile& profile);
  void AddNotes(const Profile& profile);
  void AverageLevels(Profile& sum);
  Profile TakeSum();

  ProfileBuilder builder_{std::vector<Profile::ValueType>()};
  Profile header_;
  bool in_sequence_ = false;
  CoveredTime time_;
  std::map<Profile::Agent, CoveredTime> agent_times_;
  bool lists_agents_ = false;
  bool notes_left_out_ = false;
  int64_t parts_ = 0;
  // Each level's values times nanoseconds, which overflow an integer. By type, and then by sample.
  std::map<size_t, std::vector<double>> level_sums_;
};

}  // namespace everflame
