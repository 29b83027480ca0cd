#pragma once

#include <optional>
#include <vector>

#include "userspace/profile/merge.h"
#include "userspace/profile/profile_batch.h"
#include "userspace/profile/sink.h"

namespace everflame {

// Joins batches into windows, so that sinks see the same windows whoever asks for cuts.
class WindowAssembler {
 public:
  explicit WindowAssembler(std::vector<Sink*> sinks) : sinks_(std::move(sinks)) {}

  void Add(const ProfileBatch& batch);

 private:
  std::vector<Sink*> sinks_;
  std::optional<ProfileMerger> open_window_;
};

}  // namespace everflame
