#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>

namespace everflame {

// What a profile lacks. codec/comments.h puts it into words.
struct Omissions {
  using Counts = std::map<std::string, int64_t>;  // By reason.
  using Names = std::set<std::string>;

  // Sums the counts and unites the rest. Each member takes a bounded number of entries; false if
  // one had no room.
  bool Add(const Omissions& other);
  bool operator==(const Omissions&) const = default;

  Counts lost_samples;
  Counts truncated_stacks;
  Counts discarded;  // Whatever else a limit or a fault dropped.
  Counts shed;       // Given up for the memory limit.
  Names missing_peers;
  Names left_out_children;  // Each describes those that were running when one recording began.
  // The conditions that all samples meet, where those choose a part of a process's time. Each is a
  // selector, or words such as "the function main".
  Names selections;
  bool downsampled = false;
};

}  // namespace everflame
