#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/functional/function_ref.h>

#include <set>

#include "userspace/analysis/report/stacks.h"
#include "userspace/analysis/report/threads.h"
#include "userspace/profile/view/unix_range.h"

namespace everflame::reporting {

// Some of one process's waits.
struct Awaited {
  ProcessId process;
  std::string_view state;
  std::string_view function;  // The site of their stacks.
  std::string_view thread;    // Empty for all.
  UnixRange during;           // None for the whole profile.
  std::set<std::optional<int64_t>> without_tids;
};

// Answers whom threads waited for, from the types `wakeup` and `culprit` and from locks' owners.
class CulpritFinder {
 public:
  // Both must outlive this.
  CulpritFinder(const Profile& profile, const StackReader& stacks);

  // The culprit of `seconds` of such waits, and then whoever kept each waiting in turn. Empty if no
  // thread is known to have caused a good part of them.
  std::vector<Holder> Holders(const Awaited& waits, double seconds) const;
  // The name that most of them give their lock, if any.
  std::string LockOf(const Awaited& waits) const;
  // The other processes whose work they mostly wait for, directly or through further ones.
  std::set<ProcessId> ProcessesBehind(const Awaited& waits) const;

 private:
  struct Part {
    const Profile::Sample* sample;
    double seconds;
  };
  using Parts = std::vector<Part>;
  // One thread, or a pool.
  struct Suspect {
    const SampleLabels* labels = nullptr;  // Of its busiest thread.
    std::string name;
    double share = 0;  // Of all the parts that it was chosen from.
  };
  struct Evidence {
    Suspect suspect;
    Parts doings;  // Its own. Only their proportions count.
    Profile::Id stack = 0;
    std::string_view function;
    std::string_view type;  // Of the samples that show the stack.
    double seconds = 0;     // Of waits that were due to any thread.
  };
  struct Link {
    Holder holder;
    std::optional<Awaited> own_waits;  // If that is what it mostly did.
    bool was_idle = false;
  };

  const SampleLabels& LabelsOf(const Part& part) const { return labels_[part.sample->labels]; }
  std::string_view SiteOf(const Part& part) const;
  Parts Waits(const Awaited& waits) const;
  Parts About(const Awaited& waits, std::optional<size_t> type) const;
  Parts OwnTime(const ProcessId& process, absl::FunctionRef<bool(const Part&)> is_wanted) const;
  Suspect BusiestThreads(const Parts& parts) const;
  Parts Of(const Suspect& suspect, Parts parts) const;
  Profile::Id HeaviestStack(const Parts& parts) const;
  std::optional<Evidence> UnderRelease(const Parts& doings, Profile::Id release,
                                       double least_seconds) const;
  Parts UnderOwnRelease(Parts doings, const Parts& releases) const;
  std::optional<Evidence> FromOwner(const Awaited& waits) const;
  std::optional<Evidence> FromWakers(const Awaited& waits) const;
  std::optional<Link> FindLink(const Awaited& waits, double seconds) const;

  const StackReader& stacks_;
  const std::optional<size_t> cpu_, offcpu_, wakeup_, culprit_;
  std::vector<SampleLabels> labels_;  // By label set.
  absl::flat_hash_map<ProcessId, std::vector<const Profile::Sample*>> own_;
  absl::flat_hash_map<ProcessId, std::vector<const Profile::Sample*>> by_waiter_;
};

}  // namespace everflame::reporting
