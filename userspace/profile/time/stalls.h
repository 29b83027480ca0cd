#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "userspace/profile/profile.h"
#include "userspace/profile/time/episodes.h"
#include "userspace/profile/view/selector.h"

namespace everflame {

// A rare, long wait in threads that otherwise wait briefly. It describes the longest of the waits
// at that place and time.
struct Stall {
  WaitPlace place;
  int64_t start_unix_ns = 0;
  int64_t length_ns = 0;
  std::string thread;
  std::string service_name;
  std::string function;
  size_t sample = 0;  // Its index in its profile.

  size_t threads = 1;
  int64_t waited_ns = 0;  // By all of them.
  bool selected = false;  // Any of their waits is.
};

// Takes any number of profiles of different times, and holds only what tells stalls from the rest.
class StallFinder {
 public:
  // Stalls are judged by all of a process's time, whatever the selector says.
  void Add(const Profile& profile, const Selector& selector = {});

  // Longest first.
  std::vector<Stall> Find() const;

 private:
  // The waits of a place, or of a pool of threads.
  struct Waits {
    void Add(const Profile::Sample& sample, int64_t ns);
    // Of those that are brief beside one of `length_ns`, as far as it can be told.
    double CountBrief(int64_t length_ns, int64_t doubtful_ns = 0) const;

    int64_t total_ns = 0;
    std::vector<Profile::Moment> tallies;  // Of all that have a moment.
  };
  struct Pool {
    Waits blocked;
    int64_t running_ns = 0;
  };
  struct LongWait {
    Stall as_stall;
    int64_t weight = 0;
    const Pool* pool = nullptr;
    bool is_excused = false;
  };
  struct Place {
    Waits all;
    std::vector<Profile::Moment> undated;  // Tallies of what `long_waits` lacks.
    std::vector<LongWait> long_waits;
  };
  class Reader;

  void Judge(const WaitPlace& where, const Place& place, std::vector<Stall>& stalls) const;

  std::map<WaitPlace, Place> places_;
  std::map<WaitPlace, Pool> pools_;  // The pool's name stands for the function.
  Profile::AgentTimes recorded_ns_;
  size_t long_waits_ = 0;
};

std::vector<Stall> FindStalls(const Profile& profile, const Selector& selector = {});

}  // namespace everflame
