#pragma once

#include <absl/container/inlined_vector.h>

#include <vector>

#include "userspace/runtime/hotspot/layout/vm_structs.h"

namespace everflame::hotspot {

// A few values in the JVM that change if the memory of something that we cached is used again.
struct ValidityStamp {
  struct Value {
    uint64_t address = 0;
    uint64_t expected = 0;
    uint32_t size = 0;
  };

  // Values that lie close together and are added in rising order cost one read.
  void Add(uint64_t object, const Field& field, uint64_t expected) {
    if (field.size <= sizeof(expected))
      values.push_back({object + field.offset, expected, field.size});
  }

  absl::InlinedVector<Value, 6> values;
  int64_t checked_ns = 0;
  int64_t held_for_ns = 0;  // The time of the last sample for which it was read and held.
  bool broken = false;
  // If it broke while in use, samples until we noticed may belong to the old thing or the new.
  int64_t undecidable_until_ns = 0;
};

enum class Validity : uint8_t {
  kValid,
  kStale,        // Drop what is broken, and walk again.
  kUndecidable,  // The sample was taken about when something on its stack was replaced.
};

// A walk trusts the caches and lists what it used. One system call then checks it all.
class StampCheck {
 public:
  // What was checked after `sample_ns` is as good for that sample as it can be.
  void Begin(int64_t sample_ns, int64_t now_ns, int64_t quiet_since_ns = INT64_MAX) {
    quiet_since_ns_ = quiet_since_ns;
    sample_ns_ = sample_ns;
    now_ns_ = now_ns;
    pending_.clear();
    validity_ = Validity::kValid;
  }
  int64_t now_ns() const { return now_ns_; }

  // The stamp must live until Finish().
  void Use(ValidityStamp& stamp) { UseIfOlder(stamp, sample_ns_); }
  // For what nothing has freed since Begin()'s `quiet_since_ns`: once it has been on a stack after
  // that time, it is checked only now and then.
  void UseUnlessQuiet(ValidityStamp& stamp);
  // For what goes into another cache, and so must be right now and not only for this sample.
  void UseAfresh(ValidityStamp& stamp) { UseIfOlder(stamp, now_ns_); }
  bool IsStale(const ValidityStamp& stamp) const {
    return stamp.broken && stamp.undecidable_until_ns <= sample_ns_;
  }

  // Marks the stamps that no longer hold. All hold if the process has exited, since nothing
  // better can be known.
  Validity Finish(const ProcessMemory& memory);

 private:
  void UseIfOlder(ValidityStamp& stamp, int64_t time_ns);
  void NoteBroken(const ValidityStamp& broken);

  Validity validity_ = Validity::kValid;
  int64_t sample_ns_ = 0;
  int64_t now_ns_ = 0;
  int64_t quiet_since_ns_ = INT64_MAX;
  std::vector<std::pair<ValidityStamp*, int64_t>> pending_;  // With the time of the check before.
  std::vector<ProcessMemory::Range> ranges_;
  std::vector<size_t> positions_;
  std::vector<uint8_t> bytes_;
};

}  // namespace everflame::hotspot
