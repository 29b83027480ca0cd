#include "userspace/collector/build/idle_waiters.h"

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <absl/container/node_hash_map.h>

#include <algorithm>

#include "userspace/profile/frame_owner.h"
#include "userspace/profile/names.h"
#include "userspace/profile/pool_name.h"

namespace everflame {
namespace {

// A process, a pool of threads, a function and a state. Stacks that lie wholly in libraries all
// have one function, so only the pool tells a worker's wait from the main thread's.
using WaitPlace = std::tuple<int64_t, std::string_view, Profile::StringId, Profile::StringId>;

class WaitPlaces {
 public:
  explicit WaitPlaces(Profile& profile) : profile_(profile), owners_(profile) {}

  // Where the sample's own thread was.
  WaitPlace Own(const Profile::Sample& sample) {
    const auto [site, is_new] = sites_.try_emplace(sample.stack);
    if (is_new) site->second = owners_.SiteOf(profile_.stacks[sample.stack]);
    return {Find(sample, names::kPid).number, PoolOf(sample, names::kThread), site->second,
            Find(sample, names::kState).text};
  }
  WaitPlace OfWaiter(const Profile::Sample& sample) {
    return {Find(sample, names::kWaiterPid).number, PoolOf(sample, names::kWaiter),
            Find(sample, names::kWaiterFunction).text, Find(sample, names::kWaiterState).text};
  }
  Profile::Label Find(const Profile::Sample& sample, std::string_view key) const {
    for (const Profile::Label& label : profile_.label_sets[sample.labels]) {
      if (profile_.strings[label.key] == key) return label;
    }
    return {};
  }

 private:
  std::string_view PoolOf(const Profile::Sample& sample, std::string_view key) {
    const auto [pool, is_new] = pools_.try_emplace(Find(sample, key).text);
    if (is_new) pool->second = PoolName(profile_.strings[pool->first]);
    return pool->second;
  }

  const Profile& profile_;
  FrameOwners owners_;
  absl::flat_hash_map<Profile::Id, Profile::StringId> sites_;
  absl::node_hash_map<Profile::StringId, std::string> pools_;
};

Profile::StringId InternLate(Profile& profile, std::string_view text) {
  const size_t id = std::ranges::find(profile.strings, text) - profile.strings.begin();
  if (id == profile.strings.size()) profile.strings.emplace_back(text);
  return static_cast<Profile::StringId>(id);
}

void DropUnusedLabelSets(Profile& profile) {
  std::vector<Profile::LabelSet> used;
  std::vector<std::optional<Profile::Id>> ids(profile.label_sets.size());
  for (Profile::Sample& sample : profile.samples) {
    std::optional<Profile::Id>& id = ids[sample.labels];
    if (!id) {
      id = static_cast<Profile::Id>(used.size());
      used.push_back(std::move(profile.label_sets[sample.labels]));
    }
    sample.labels = *id;
  }
  profile.label_sets = std::move(used);
}

}  // namespace

void FollowIdleWaits(Profile& profile) {
  constexpr int kLongestChain = 4;
  const std::optional<size_t> offcpu = profile.FindType(names::kOffCpu);
  const std::optional<size_t> wakeup = profile.FindType(names::kWakeup);
  const std::optional<size_t> culprit = profile.FindType(names::kCulprit);
  if (!offcpu || !wakeup || !culprit) return;
  const auto has_waker = [&](const Profile::Sample& sample) { return sample.values[*wakeup] > 0; };
  if (std::ranges::none_of(profile.samples, has_waker)) return;

  WaitPlaces places(profile);
  const Profile::StringId idle = InternLate(profile, names::kIdle);
  const Profile::StringId no = InternLate(profile, "false");
  const Profile::StringId yes = InternLate(profile, "true");
  absl::flat_hash_set<WaitPlace> matters;
  for (const Profile::Sample& sample : profile.samples) {
    if (sample.values[*offcpu] > 0 && places.Find(sample, names::kIdle).text == no) {
      matters.insert(places.Own(sample));
    }
  }

  // A culprit may share its labels with a wake-up, and then gets the label too.
  for (const Profile::Sample& sample : profile.samples) {
    if (places.Find(sample, names::kWaiterState).key == 0) continue;
    const Profile::StringId value = matters.contains(places.OfWaiter(sample)) ? no : yes;
    Profile::LabelSet& labels = profile.label_sets[sample.labels];
    std::erase_if(labels, [&](const Profile::Label& label) { return label.key == idle; });
    labels.push_back({idle, value});
    std::ranges::sort(labels, {}, &Profile::Label::key);
  }

  for (int step = 0; step < kLongestChain; ++step) {
    for (const Profile::Sample& sample : profile.samples) {
      if (sample.values[*culprit] > 0 && matters.contains(places.OfWaiter(sample))) {
        matters.insert(places.Own(sample));
      }
    }
  }
  for (Profile::Sample& sample : profile.samples) {
    if (!matters.contains(places.OfWaiter(sample))) sample.values[*culprit] = 0;
  }
  std::erase_if(profile.samples, [&](const Profile::Sample& sample) {
    return places.Find(sample, names::kWaiterState).key != 0 && !has_waker(sample) &&
           sample.values[*culprit] == 0;
  });
  DropUnusedLabelSets(profile);
}

}  // namespace everflame
