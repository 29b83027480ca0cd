#pragma once

#include <map>

#include "userspace/collector/location_table.h"

namespace everflame {

struct ProfileOptions {
  std::vector<std::string> types;
  int64_t period_ns = 0;
  std::map<std::string, std::string> labels;  // Added to every sample.
  SymbolizerLimits symbolizer_limits;
  // Look again for the names of generated code when the profile is finished. Nothing else may be
  // using the perf maps by then.
  bool name_generated_code_late = false;
};

// Names and labels RawProfiles, and sums them into a Profile.
class ProfileMaker {
 public:
  explicit ProfileMaker(ProfileOptions options);

  void Add(const RawProfile& raw);
  // The sum of what was added since the last call.
  Profile Finish(std::vector<std::string> comments);

  void ReleaseCaches() { symbolizer_.ReleaseMemory(); }

  // Why kernel frames have no names, if they have none.
  const std::optional<std::string>& kernel_warning() const { return kernel_warning_; }

 private:
  void LoadKernelSymbols();
  void AddSample(const RawSample& sample, const LocationTable& locations);
  std::span<const Profile::Id> KernelPart(const Situation& situation,
                                          const LocationTable& locations);
  std::vector<std::string_view> FunctionNames(std::span<const Profile::Id> stack,
                                              size_t limit) const;
  const Profile::LabelSet& LabelsOf(const ProcessLabels& process);
  Profile::LabelSet LabelsOf(const RawSample& sample, std::string_view syscall,
                             std::string_view activity);
  std::string_view ActivityOf(const Situation& situation, std::span<const Profile::Id> user) const;
  void NameGeneratedCode(Profile& profile);

  const ProfileOptions options_;
  const std::vector<Profile::ValueType> types_;
  Symbolizer symbolizer_;
  std::optional<KernelSymbols> kernel_symbols_;
  std::optional<std::string> kernel_warning_;

  ProfileBuilder builder_;
  absl::flat_hash_map<const ProcessLabels*, Profile::LabelSet> process_labels_;  // During Add().
  UnnamedLocations unnamed_;
  std::vector<JvmUsage> jvm_usage_;
  int64_t start_unix_ns_ = 0;
  int64_t duration_ns_ = 0;
};

std::vector<Profile::ValueType> WithUnits(const std::vector<std::string>& type_names);

}  // namespace everflame
