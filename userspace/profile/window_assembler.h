#pragma once

#include <optional>
#include <vector>

#include "userspace/profile/merge.h"
#include "userspace/profile/sink.h"
#include "userspace/profile/slice.h"

namespace everflame {

// Joins slices into windows, so that sinks see the same windows whoever asks for cuts.
class WindowAssembler {
 public:
  explicit WindowAssembler(std::vector<Sink*> sinks) : sinks_(std::move(sinks)) {}

  void Add(const Slice& slice);

 private:
  std::vector<Sink*> sinks_;
  std::optional<ProfileMerger> open_window_;
};

}  // namespace everflame
