#pragma once

#include <absl/container/node_hash_map.h>

#include <map>

#include "userspace/collector/build/location_table.h"
#include "userspace/profile/frame_owner.h"

namespace everflame {

// Gives the samples of one RawBatch their stacks, labels and states in a profile.
class SampleWriter {
 public:
  struct Options {
    const std::map<std::string, std::string>& labels;  // Added to every sample.
    std::span<const std::string> own_programs;
    bool kernel_has_names = false;
    int64_t monotonic_epoch_unix_ns = 0;
    // With all moments: the batch's time, which a sample that has lost its own moments gets.
    std::optional<Profile::Moment> whole_batch;
  };

  // All must outlive this.
  SampleWriter(ProfileBuilder& builder, const LocationTable& locations, const Options& options);

  void Add(const RawSample& sample);
  // The stack and the labels that a level has. The caller works out its mean.
  std::pair<Profile::Id, Profile::Id> Place(const LevelSample& level, const ProcessLabels& process);

 private:
  // What follows from a sample's key, whichever thread it is of. Most threads share a few.
  struct Reading {
    Profile::Id stack = 0;
    Profile::StringId syscall = 0;
    Profile::StringId blocked_state = 0;    // Worked out when first needed.
    std::optional<Profile::StringId> site;  // The same.
  };
  using ReadingKey = std::tuple<const Stack*, const Stack*, int32_t, bool, bool, WaitHint,
                                PauseOverlap::Kind, bool, RuntimeTypes>;
  struct Keys {
    Profile::StringId state, tid, thread, activity, syscall;
  };
  // Where each type is among a sample's values, if the profile has it.
  using Column = std::optional<size_t>;
  struct Columns {
    Column cpu, offcpu, wall, ticks;
  };

  Reading& ReadingOf(const RawSample& sample);
  Profile::Id AddStack(std::vector<Profile::Id> kernel, const StackPtr& user);
  std::span<const Profile::Id> KernelPart(const SampleKey& key) const;
  bool IsOwnProgram(std::string_view symbol) const;
  void MarkOwnOverhead(std::vector<Profile::Id>& kernel);
  std::vector<std::string_view> NamesOf(std::span<const Profile::Id> stack, size_t limit) const;
  std::string_view BlockedState(const RawSample& sample) const;
  std::string_view RunnableState(const RawSample& sample) const;
  Profile::StringId StateOf(const RawSample& sample, TimePart part);
  void DescribeWaiter(const RawSample& waiter, Profile::LabelSet& labels);
  void AddMoments(const RawSample& sample, TimePart part, int64_t amount, Profile::Id row);
  std::string_view ActivityOf(const RawSample& sample) const;
  const Profile::LabelSet& LabelsOf(const ProcessLabels& process);
  Profile::LabelSet LabelsOf(const ProcessLabels& process,
                             std::span<const Profile::Label> of_thread, const SampleLabels& own);
  Profile::Values ValuesOf(std::initializer_list<std::pair<Column, int64_t>> amounts) const;

  ProfileBuilder& builder_;
  const LocationTable& locations_;
  const Options options_;
  const Keys keys_;
  const Columns columns_;
  FrameOwners owners_;  // Of the functions in `locations_`.
  absl::node_hash_map<ReadingKey, Reading> readings_;
  absl::flat_hash_map<const ProcessLabels*, Profile::LabelSet> process_labels_;
};

}  // namespace everflame
