#include "userspace/profile/omissions.h"

#include "userspace/profile/profile.h"

namespace everflame {

bool Omissions::Add(const Omissions& other) {
  constexpr size_t kMaxEntries = 64;
  constexpr size_t kMaxPeers = 1024;
  bool fits = true;
  const auto has_room = [&](const auto& all, const std::string& key, size_t limit) {
    const bool room = all.size() < limit || all.contains(key);
    fits &= room;
    return room;
  };
  for (const auto counts : {&Omissions::lost_samples, &Omissions::truncated_stacks,
                            &Omissions::discarded, &Omissions::shed}) {
    Counts& sums = this->*counts;
    for (const auto& [reason, count] : other.*counts) {
      if (has_room(sums, reason, kMaxEntries)) sums[reason] = SaturatingAdd(sums[reason], count);
    }
  }
  const auto unite = [&](Names& all, const Names& more, size_t limit) {
    for (const std::string& name : more) {
      if (has_room(all, name, limit)) all.insert(name);
    }
  };
  unite(missing_peers, other.missing_peers, kMaxPeers);
  unite(left_out_children, other.left_out_children, kMaxEntries);
  unite(selections, other.selections, kMaxEntries);
  downsampled |= other.downsampled;
  return fits;
}

}  // namespace everflame
