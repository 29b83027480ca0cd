#pragma once

#include <absl/container/flat_hash_set.h>
#include <absl/hash/hash.h>

#include <cstdint>

namespace everflame {

// Finds the rows of a table by their content, at eight bytes a row. It holds neither a copy of a
// row nor a pointer to the table, so both can move.
class InternIndex {
 public:
  // The id of the row with this hash that `is_match(id)` accepts. If there is none, `next_id` is
  // recorded and returned, and the caller must append that row.
  template <typename IsMatch>
  uint32_t FindOrAdd(size_t hash, uint32_t next_id, const IsMatch& is_match) {
    const Probe<IsMatch> probe{static_cast<uint32_t>(hash), is_match};
    const auto add = [&](const auto& construct) { construct(Slot{probe.hash, next_id}); };
    return slots_.lazy_emplace(probe, add)->id;
  }

 private:
  struct Slot {
    uint32_t hash;
    uint32_t id;
  };
  template <typename IsMatch>
  struct Probe {
    uint32_t hash;
    const IsMatch& is_match;
  };
  struct Hash {
    using is_transparent = void;
    size_t operator()(const auto& key) const { return absl::Hash<uint32_t>()(key.hash); }
  };
  struct Equal {
    using is_transparent = void;
    bool operator()(const Slot& left, const Slot& right) const { return left.id == right.id; }
    template <typename IsMatch>
    bool operator()(const Slot& slot, const Probe<IsMatch>& probe) const {
      return slot.hash == probe.hash && probe.is_match(slot.id);
    }
  };

  absl::flat_hash_set<Slot, Hash, Equal> slots_;
};

}  // namespace everflame
