#pragma once

#include "tests/unit/profile/timed_profiles.h"
#include "userspace/profile/idle.h"

namespace everflame {

using TestLabels = std::map<std::string, std::string>;

inline TestLabels OfThread(int tid, const std::string& state, TestLabels labels = {}) {
  labels.insert({{"process", "shop"},
                 {"service_name", "shop"},
                 {"pid", "7"},
                 {"tid", std::to_string(tid)},
                 {"thread", fmt::format("worker-{}", tid)},
                 {"state", state}});
  return labels;
}

// "reloader" holds the lock for which worker-1 waits in `take`, and reads the disk meanwhile.
inline std::vector<TimedSample> HeldLock(Profile::Moment wait) {
  const TestLabels about = {{"thread", "reloader"},
                            {"waiter", "worker-1"},
                            {"waiter_pid", "7"},
                            {"waiter_function", "take"},
                            {"waiter_state", "lock"}};
  return {{"serve;take", "offcpu", OfThread(1, "lock", {{"waker", "reloader"}}), {wait}},
          {"reload;fetch", "culprit", OfThread(9, "disk", about), {wait}},
          {"reload", "wakeup", OfThread(9, "running", about), {wait}}};
}

inline Profile Marked(const std::vector<TimedSample>& samples, int64_t seconds) {
  Profile profile = MakeRecording(samples, seconds);
  MarkIdle(profile);
  return profile;
}

}  // namespace everflame
