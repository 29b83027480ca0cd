#include "userspace/collector/build/profile_assembler.h"

#include <spdlog/spdlog.h>

#include <cmath>

#include "userspace/collector/build/idle_waiters.h"
#include "userspace/profile/idle.h"
#include "userspace/profile/merge.h"
#include "userspace/profile/names.h"
#include "userspace/profile/schema.h"
#include "userspace/profile/time/longest_waits.h"

namespace everflame {

ProfileAssembler::ProfileAssembler(ProfileOptions options)
    : options_(std::move(options)),
      symbolizer_(options_.symbolizer_limits),
      builder_(options_.types) {}

void ProfileAssembler::LoadKernelSymbols() {
  absl::StatusOr<KernelSymbols> symbols = KernelSymbols::Load();
  if (symbols.ok()) {
    kernel_symbols_ = *std::move(symbols);
    return;
  }
  kernel_warning_ = "kernel frames have no names: " + Message(symbols.status());
  spdlog::warn("{}", *kernel_warning_);
}

void ProfileAssembler::Add(const RawBatch& raw) {
  if (!kernel_symbols_ && !kernel_warning_) LoadKernelSymbols();
  if (duration_ns_ == 0) {
    start_unix_ns_ = raw.start_unix_ns;
    monotonic_epoch_unix_ns_ = raw.monotonic_epoch_unix_ns;
  }
  const Profile::Moment whole_batch{start_unix_ns_ + duration_ns_, raw.duration_ns};
  duration_ns_ += raw.duration_ns;

  LocationTable locations(builder_, symbolizer_, kernel_symbols_ ? &*kernel_symbols_ : nullptr,
                          options_.name_generated_code_late ? &unnamed_ : nullptr);
  locations.AddAll(raw);
  SampleWriter writer(builder_, locations,
                      {options_.labels, options_.own_programs, kernel_symbols_.has_value(),
                       monotonic_epoch_unix_ns_,
                       options_.has_all_moments ? std::optional(whole_batch) : std::nullopt});
  for (const RawSample& sample : raw.samples) writer.Add(sample);
  for (const ProcessReport& report : raw.reports) AddReport(report, writer);
  if (options_.has_all_moments) builder_.BoundMoments();
  CountTruncated(raw, truncated_);
  symbolizer_.Trim();
}

void ProfileAssembler::AddReport(const ProcessReport& report, SampleWriter& writer) {
  for (const LevelSample& level : report.content.levels) {
    const std::optional<size_t> type = builder_.profile().FindType(level.sample_type);
    if (!type || report.duration_ns == 0) continue;
    const auto [stack, labels] = writer.Place(level, *report.process);
    levels_[{stack, labels, *type}] +=
        static_cast<double>(level.value) * static_cast<double>(report.duration_ns);
  }
  RuntimeUsage usage{report.image, report.process->pod.values, report.content.readings};
  usage.labels.emplace(names::kServiceName, report.process->service);
  usage.labels.insert(options_.labels.begin(), options_.labels.end());
  AppendUsage(std::move(usage), usage_);
}

void ProfileAssembler::AddMeanLevels() {
  for (const auto& [place, sum] : std::exchange(levels_, {})) {
    const auto [stack, labels, type] = place;
    Profile::Values values(type + 1);
    values[type] = std::llround(sum / static_cast<double>(std::max<int64_t>(duration_ns_, 1)));
    builder_.AddSample(stack, labels, values);
  }
}

void ProfileAssembler::NameGeneratedCode(Profile& profile) {
  if (unnamed_.empty()) return;
  for (const auto& [frame, unnamed] : unnamed_) {
    const std::shared_ptr<const NamedCode> code = unnamed.code->FindLate(unnamed.address);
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

Profile ProfileAssembler::Finish() {
  AddMeanLevels();
  Profile profile = std::exchange(builder_, ProfileBuilder(options_.types)).Build();
  profile.period_type = schema::FindType(names::kCpu).value();
  profile.period = options_.period_ns;
  profile.start_unix_ns = start_unix_ns_;
  profile.has_all_moments = options_.has_all_moments;
  profile.duration_ns = std::exchange(duration_ns_, 0);
  for (const Profile::LabelType& type : options_.label_types) {
    if (std::ranges::count(profile.strings, type.name) != 0) profile.label_types.push_back(type);
  }
  profile.omissions.truncated_stacks = std::exchange(truncated_, {});
  if (kernel_warning_) profile.comments.push_back(*kernel_warning_);
  NameGeneratedCode(profile);
  MarkIdle(profile);
  FollowIdleWaits(profile);
  if (!options_.has_all_moments) KeepLongestWaits(profile);
  return profile;
}

}  // namespace everflame
