#pragma once

#include <map>

#include "userspace/collector/build/location_table.h"

namespace everflame {

// Gives the samples of one RawProfile their stacks, labels and states in a profile.
class SampleWriter {
 public:
  // All must outlive this. `labels` are added to every sample.
  SampleWriter(ProfileBuilder& builder, const LocationTable& locations,
               const std::map<std::string, std::string>& labels, bool kernel_has_names);

  void Add(const RawSample& sample);

 private:
  // What follows from a situation, whichever thread was in it. Most threads share a few.
  struct Reading {
    Profile::Id stack = 0;
    Profile::StringId syscall = 0;
    Profile::StringId blocked_state = 0;  // Worked out when first needed.
  };
  using ReadingKey = std::tuple<const Stack*, const Stack*, int32_t, bool, bool, WaitHint,
                                hotspot::PauseOverlap::Kind, bool, bool>;
  struct Keys {
    Profile::StringId state, tid, thread, activity, syscall;
  };

  Reading& ReadingOf(const RawSample& sample);
  std::span<const Profile::Id> KernelPart(const SampleKey& situation) const;
  void MarkOwnOverhead(std::vector<Profile::Id>& kernel);
  std::vector<std::string_view> FunctionNames(std::span<const Profile::Id> stack,
                                              size_t limit) const;
  std::string_view BlockedState(const RawSample& sample) const;
  std::string_view RunnableState(const SampleKey& situation) const;
  std::string_view ActivityOf(const SampleKey& situation) const;
  const Profile::LabelSet& LabelsOf(const ProcessLabels& process);
  Profile::LabelSet LabelsOf(const RawSample& sample, Profile::StringId syscall);
  Profile::Values ValuesFor(int64_t cpu_ns, int64_t offcpu_ns, int64_t ticks, int64_t bytes) const;

  ProfileBuilder& builder_;
  const LocationTable& locations_;
  const std::map<std::string, std::string>& labels_;
  const bool kernel_has_names_;
  const Keys keys_;
  absl::flat_hash_map<ReadingKey, Reading> readings_;
  absl::flat_hash_map<const ProcessLabels*, Profile::LabelSet> process_labels_;
};

}  // namespace everflame
