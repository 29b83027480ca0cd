#pragma once

#include <compare>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "userspace/profile/frame_owner.h"
#include "userspace/profile/profile.h"
#include "userspace/profile/schema.h"

// Long waits that matter, by where and when they happened.
namespace everflame {

constexpr int64_t kShortestStallNs = 100'000'000;

// Whether a wait is too long to count as brief beside one of `length_ns`.
inline bool IsComparable(int64_t other_ns, int64_t length_ns) { return other_ns >= length_ns / 4; }

struct WaitPlace {
  auto operator<=>(const WaitPlace&) const = default;

  Profile::Agent agent;
  std::string process;
  std::string pid;
  std::string state;
  std::string function;  // Empty if it is chance where the state strikes.
};

struct SampleMoment {
  size_t sample = 0;  // Its index in the profile.
  Profile::Moment moment;
};

// Reads a label set once, however many samples have it.
class WaitReader {
 public:
  explicit WaitReader(const Profile& profile);

  int64_t WaitedNs(const Profile::Sample& sample) const {
    return offcpu_ ? sample.values[*offcpu_] : 0;
  }
  // Whether it is a wait, and not for work.
  bool Matters(const Profile::Sample& sample) const {
    return WaitedNs(sample) > 0 && !labels_[sample.labels].is_idle;
  }
  const schema::State& StateOf(const Profile::Sample& sample) const {
    return *labels_[sample.labels].state;
  }
  // Whether it is a wait for a lock that timed out, after which the thread may well wait again.
  bool IsRetried(const Profile::Sample& sample) const { return labels_[sample.labels].is_retried; }
  std::string_view SiteOf(const Profile::Sample& sample);
  WaitPlace PlaceOf(const Profile::Sample& sample);
  // Whether it lasted until its process exited a moment later. A JVM stops all threads for 300 ms
  // before it does.
  bool IsPartOfExit(const Profile::Sample& sample, const Profile::Moment& wait) const;
  // Makes whole waits of the moments of one place, each under the sample of its last piece.
  std::vector<SampleMoment> JoinPieces(std::vector<SampleMoment> pieces) const;

 private:
  struct Labels {
    const schema::State* state = nullptr;
    bool is_idle = false;
    bool is_retried = false;
    int64_t tid = 0;
  };

  void FindExits();

  const Profile& profile_;
  const std::optional<size_t> offcpu_;
  std::vector<Labels> labels_;
  FrameOwners owners_;
  std::vector<std::optional<Profile::StringId>> sites_;                      // By stack.
  std::map<std::pair<Profile::Agent, std::string>, int64_t> exits_unix_ns_;  // By PID.
};

// The waits of several threads at one time, as indices. The first is the longest.
using Episode = std::vector<size_t>;

// Longest first. A wait joins a longer one that covers half of it.
std::vector<Episode> FormEpisodes(std::span<const Profile::Moment> waits);

}  // namespace everflame
