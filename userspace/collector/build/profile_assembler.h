#pragma once

#include <map>

#include "userspace/collector/build/location_table.h"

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
class ProfileAssembler {
 public:
  explicit ProfileAssembler(ProfileOptions options);

  void Add(const RawProfile& raw);
  // The sum of what was added since the last call.
  Profile Finish(std::vector<std::string> comments);

  std::vector<RuntimeUsage> TakeUsage() { return std::exchange(usage_, {}); }

  void ReleaseCaches() { symbolizer_.ReleaseMemory(); }

  // Why kernel frames have no names, if they have none.
  const std::optional<std::string>& kernel_warning() const { return kernel_warning_; }

 private:
  void LoadKernelSymbols();
  void NameGeneratedCode(Profile& profile);

  const ProfileOptions options_;
  const std::vector<Profile::ValueType> types_;
  Symbolizer symbolizer_;
  std::optional<KernelSymbols> kernel_symbols_;
  std::optional<std::string> kernel_warning_;

  ProfileBuilder builder_;
  UnnamedLocations unnamed_;
  std::vector<RuntimeUsage> usage_;
  SessionStats::Counts truncated_;
  int64_t start_unix_ns_ = 0;
  int64_t duration_ns_ = 0;
};

std::vector<Profile::ValueType> WithUnits(const std::vector<std::string>& type_names);

}  // namespace everflame
