#pragma once

#include <map>

#include "userspace/collector/build/sample_writer.h"

namespace everflame {

struct ProfileOptions {
  std::vector<Profile::ValueType> types;
  std::vector<Profile::LabelType> label_types;
  int64_t period_ns = 0;
  std::map<std::string, std::string> labels;  // Added to every sample.
  std::vector<std::string> own_programs;      // As Programs::Names().
  SymbolizerLimits symbolizer_limits;
  // Look again for the names of generated code when the profile is finished. Sampling must
  // have stopped by then.
  bool name_generated_code_late = false;
  bool has_all_moments = false;
};

// Symbolizes and labels RawBatches, and sums them into a Profile.
class ProfileAssembler {
 public:
  explicit ProfileAssembler(ProfileOptions options);

  void Add(const RawBatch& raw);
  // The sum of what was added since the last call.
  Profile Finish();

  std::vector<RuntimeUsage> TakeUsage() { return std::exchange(usage_, {}); }

  void ReleaseCaches() { symbolizer_.ReleaseMemory(); }

 private:
  void LoadKernelSymbols();
  void AddReport(const ProcessReport& report, SampleWriter& writer);
  void AddMeanLevels();
  void NameGeneratedCode(Profile& profile);

  const ProfileOptions options_;
  Symbolizer symbolizer_;
  std::optional<KernelSymbols> kernel_symbols_;
  std::optional<std::string> kernel_warning_;

  ProfileBuilder builder_;
  UnnamedLocations unnamed_;
  std::vector<RuntimeUsage> usage_;
  Omissions::Counts truncated_;
  // By stack, labels and type: each level times the nanoseconds for which it held.
  std::map<std::tuple<Profile::Id, Profile::Id, size_t>, double> levels_;
  int64_t start_unix_ns_ = 0;
  int64_t duration_ns_ = 0;
  int64_t monotonic_epoch_unix_ns_ = 0;  // One for a whole profile, even if the clock is set.
};

}  // namespace everflame
