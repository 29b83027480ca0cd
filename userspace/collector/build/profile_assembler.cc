#include "userspace/collector/build/profile_assembler.h"

#include <spdlog/spdlog.h>

#include "userspace/collector/build/sample_writer.h"
#include "userspace/profile/comments.h"
#include "userspace/profile/idle.h"
#include "userspace/profile/merge.h"
#include "userspace/profile/names.h"
#include "userspace/profile/schema.h"

namespace everflame {

std::vector<Profile::ValueType> WithUnits(const std::vector<std::string>& type_names) {
  std::vector<Profile::ValueType> types;
  types.reserve(type_names.size());
  for (const std::string& name : type_names) {
    types.push_back(schema::FindType(name).value());
  }
  return types;
}

ProfileAssembler::ProfileAssembler(ProfileOptions options)
    : options_(std::move(options)),
      types_(WithUnits(options_.types)),
      symbolizer_(options_.symbolizer_limits),
      builder_(types_) {}

void ProfileAssembler::LoadKernelSymbols() {
  absl::StatusOr<KernelSymbols> symbols = KernelSymbols::Load();
  if (symbols.ok()) {
    kernel_symbols_ = *std::move(symbols);
    return;
  }
  kernel_warning_ = "kernel frames have no names: " + Message(symbols.status());
  spdlog::warn("{}", *kernel_warning_);
}

void ProfileAssembler::Add(const RawProfile& raw) {
  if (!kernel_symbols_ && !kernel_warning_) LoadKernelSymbols();
  if (duration_ns_ == 0) start_unix_ns_ = raw.start_unix_ns;
  duration_ns_ += raw.duration_ns;

  LocationTable locations(builder_, symbolizer_, kernel_symbols_ ? &*kernel_symbols_ : nullptr,
                          options_.name_generated_code_late ? &unnamed_ : nullptr);
  locations.AddAll(raw);
  SampleWriter writer(builder_, locations, options_.labels, kernel_symbols_.has_value());
  for (const RawSample& sample : raw.samples) writer.Add(sample);
  CountTruncated(raw, truncated_);
  symbolizer_.Trim();
  for (RuntimeUsage usage : raw.usage) {
    usage.labels.insert(options_.labels.begin(), options_.labels.end());
    AppendUsage(std::move(usage), usage_);
  }
}

// A JVM writes its map only when asked to, or as it exits.
void ProfileAssembler::NameGeneratedCode(Profile& profile) {
  if (unnamed_.empty()) return;
  for (const auto& [frame, unnamed] : unnamed_) {
    PerfMap* map = unnamed.code->map.get();
    const auto code = map != nullptr ? map->Find(unnamed.address, PerfMap::kLatest) : nullptr;
    if (!code) continue;
    profile.locations[unnamed.location].lines = {
        {static_cast<Profile::Id>(profile.functions.size())}};
    profile.functions.push_back({.name = static_cast<Profile::StringId>(profile.strings.size())});
    profile.strings.push_back(code->name);
  }
  unnamed_.clear();
  // Copying interns what was appended, and makes it valid UTF-8.
  ProfileMerger merger;
  if (merger.Add(profile).ok()) profile = std::move(merger).Build();
}

Profile ProfileAssembler::Finish(std::vector<std::string> comments) {
  Profile profile = std::exchange(builder_, ProfileBuilder(types_)).Build();
  profile.period_type = {std::string(names::kCpu), "nanoseconds"};
  profile.period = options_.period_ns;
  profile.start_unix_ns = start_unix_ns_;
  profile.duration_ns = std::exchange(duration_ns_, 0);
  profile.comments = std::move(comments);
  for (const auto& [reason, count] : std::exchange(truncated_, {})) {
    profile.comments.push_back(fmt::format("{} ({}): {}", kTruncatedComment, reason, count));
  }
  if (kernel_warning_) profile.comments.push_back(*kernel_warning_);
  NameGeneratedCode(profile);
  MarkIdle(profile);
  return profile;
}

}  // namespace everflame
