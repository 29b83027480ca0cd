#pragma once

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "tests/replay/case.pb.h"

namespace everflame::replay {

// Finds what a file or an address space held at a given time.
class SpanIndex {
 public:
  struct Found {
    size_t bytes = 0;
    // Why there are fewer than were asked for, as in pb::Span. Nothing if no span says.
    std::optional<int> stop;
  };

  // Spans must come in the order of time, and outlive this object.
  void Add(const pb::Span& span);

  // Each byte is as it was last seen by `now_ns` or, failing that, as it was first seen later.
  Found Read(int64_t now_ns, uint64_t position, std::span<uint8_t> out) const;

  // Whether adding `span` would change nothing.
  bool Knows(const pb::Span& span) const;

 private:
  static constexpr uint64_t kBlockBytes = 1024;

  Found ReadInBlock(int64_t now_ns, uint64_t position, std::span<uint8_t> out) const;

  std::map<uint64_t, std::vector<const pb::Span*>> by_block_;
};

}  // namespace everflame::replay
