#include "userspace/collector/profile_maker.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <cstring>

#include "userspace/collector/jvm_frames.h"
#include "userspace/collector/pause_reason.h"
#include "userspace/collector/wait_reason.h"
#include "userspace/process/syscalls.h"
#include "userspace/profile/merge.h"
#include "userspace/profile/names.h"

namespace everflame {
namespace {

// How far from the leaf the functions that explain a wait can be.
constexpr size_t kTellingFunctions = 12;
constexpr size_t kTellingJvmFunctions = 24;  // Java frames lie below those of libjvm.so.

Profile::Values ValuesFor(const ProfileOptions& options, int64_t cpu_ns, int64_t offcpu_ns,
                          int64_t ticks, int64_t bytes = 0) {
  Profile::Values values;
  for (const std::string& type : options.types) {
    if (type == names::kCpu) values.push_back(cpu_ns);
    if (type == names::kOffCpu) values.push_back(offcpu_ns);
    if (type == names::kWall) values.push_back(cpu_ns + offcpu_ns);
    if (type == names::kAllocSpace) values.push_back(bytes);
    if (type == names::kSamples) values.push_back(ticks);
  }
  return values;
}

}  // namespace

std::vector<Profile::ValueType> WithUnits(const std::vector<std::string>& type_names) {
  std::vector<Profile::ValueType> types;
  types.reserve(type_names.size());
  for (const std::string& name : type_names) {
    types.push_back({name, name == names::kSamples      ? "count"
                           : name == names::kAllocSpace ? "bytes"
                                                        : "nanoseconds"});
  }
  return types;
}

ProfileMaker::ProfileMaker(ProfileOptions options)
    : options_(std::move(options)),
      types_(WithUnits(options_.types)),
      symbolizer_(options_.symbolizer_limits),
      builder_(types_) {}

void ProfileMaker::LoadKernelSymbols() {
  absl::StatusOr<KernelSymbols> symbols = KernelSymbols::Load();
  if (symbols.ok()) {
    kernel_symbols_ = *std::move(symbols);
    return;
  }
  kernel_warning_ = "kernel frames have no names: " + Message(symbols.status());
  spdlog::warn("{}", *kernel_warning_);
}

void ProfileMaker::Add(const RawProfile& raw) {
  if (!kernel_symbols_ && !kernel_warning_) LoadKernelSymbols();
  if (duration_ns_ == 0) start_unix_ns_ = raw.start_unix_ns;
  duration_ns_ += raw.duration_ns;

  LocationTable locations(builder_, symbolizer_, kernel_symbols_ ? &*kernel_symbols_ : nullptr,
                          options_.name_generated_code_late ? &unnamed_ : nullptr);
  locations.AddAll(raw);
  for (const RawSample& sample : raw.samples) AddSample(sample, locations);
  process_labels_.clear();
  symbolizer_.Trim();
  for (JvmUsage usage : raw.jvm_usage) {
    usage.labels.insert(options_.labels.begin(), options_.labels.end());
    AppendJvmUsage(std::move(usage), jvm_usage_);
  }
}

std::vector<std::string_view> ProfileMaker::FunctionNames(std::span<const Profile::Id> stack,
                                                          size_t limit) const {
  const Profile& profile = builder_.profile();
  std::vector<std::string_view> functions;
  for (const Profile::Id location : stack.first(std::min(stack.size(), limit))) {
    for (const Profile::Line& line : profile.locations[location].lines) {
      functions.push_back(profile.strings[profile.functions[line.function].name]);
    }
  }
  return functions;
}

std::span<const Profile::Id> ProfileMaker::KernelPart(const Situation& situation,
                                                      const LocationTable& locations) {
  const std::span<const Profile::Id> frames = locations.Of(situation.kernel);
  if (!kernel_symbols_) return frames.first(std::min<size_t>(frames.size(), 1));
  if (!situation.after_wait) return frames;
  // Above the scheduler lie only our hook's own frames.
  const std::vector<std::string_view> functions = FunctionNames(frames, kTellingFunctions);
  const auto scheduler = std::ranges::find_if(functions, [](std::string_view name) {
    return name == "__schedule" || name == "schedule_tail";
  });
  return scheduler == functions.end() ? frames : frames.subspan(scheduler - functions.begin());
}

std::string_view ProfileMaker::ActivityOf(const Situation& situation,
                                          std::span<const Profile::Id> user) const {
  if (!situation.thread) return "app";
  const std::string_view activity = situation.thread->activity;
  return activity == "vm" && IsCollectingGarbage(FunctionNames(user, user.size())) ? "gc"
                                                                                   : activity;
}

const Profile::LabelSet& ProfileMaker::LabelsOf(const ProcessLabels& process) {
  const auto [known, is_new] = process_labels_.try_emplace(&process);
  Profile::LabelSet& labels = known->second;
  if (!is_new) return labels;
  const auto add = [&](std::string_view key, std::string_view text) {
    labels.push_back({.key = builder_.AddString(key), .text = builder_.AddString(text)});
  };
  labels.push_back({.key = builder_.AddString(names::kPid), .number = process.pid});
  add(names::kProcess, process.name);
  add(names::kServiceName, process.service);
  add(names::kRuntime, process.runtime);
  for (const auto& [key, text] : process.pod.values) add(key, text);
  for (const auto& [key, text] : options_.labels) add(key, text);
  return labels;
}

Profile::LabelSet ProfileMaker::LabelsOf(const RawSample& sample, std::string_view syscall,
                                         std::string_view activity) {
  constexpr size_t kLabelsOfASample = 6;
  const Profile::LabelSet& shared = LabelsOf(*sample.process);
  Profile::LabelSet labels;
  labels.reserve(shared.size() + kLabelsOfASample);
  labels = shared;
  const auto add = [&](std::string_view key, std::string_view text) {
    labels.push_back({.key = builder_.AddString(key), .text = builder_.AddString(text)});
  };
  const auto& thread = sample.situation.thread_name;
  labels.push_back({.key = builder_.AddString(names::kTid), .number = sample.tid});
  add(names::kThread, sample.situation.thread
                          ? sample.situation.thread->name
                          : std::string_view(thread.data(), strnlen(thread.data(), thread.size())));
  add(names::kActivity, activity);
  add(names::kSyscall, syscall);
  return labels;
}

void ProfileMaker::AddSample(const RawSample& sample, const LocationTable& locations) {
  const Situation& situation = sample.situation;
  const std::span<const Profile::Id> kernel = KernelPart(situation, locations);
  const std::span<const Profile::Id> user = locations.Of(situation.user);
  std::vector<Profile::Id> joined(kernel.begin(), kernel.end());
  joined.insert(joined.end(), user.begin(), user.end());
  if (joined.empty()) joined.push_back(builder_.AddNamedLocation(names::kTruncatedFrame));
  const Profile::Id stack = builder_.AddStack(joined);

  const std::string syscall =
      situation.syscall < 0 ? "" : SyscallName(situation.syscall, situation.compat_syscall);
  Profile::LabelSet labels = LabelsOf(sample, syscall, ActivityOf(situation, user));
  if (sample.allocated_class) {
    labels.push_back({.key = builder_.AddString(names::kClass),
                      .text = builder_.AddString(*sample.allocated_class)});
  }
  labels.push_back({.key = builder_.AddString(names::kState)});
  const auto add = [&](std::string_view state, const Profile::Values& values) {
    labels.back().text = builder_.AddString(state);
    builder_.AddSample(stack, builder_.AddLabels(labels), values);
  };
  if (sample.ticks > 0) add("running", ValuesFor(options_, sample.cpu_ns, 0, sample.ticks));
  if (sample.allocated_bytes > 0)
    add("running", ValuesFor(options_, 0, 0, 0, sample.allocated_bytes));
  if (sample.runqueue_ns > 0) {
    const std::optional<std::string_view> pause =
        situation.pause.preempted ? PauseReason(situation, FunctionNames(user, kTellingFunctions))
                                  : std::nullopt;
    add(pause.value_or("runqueue"), ValuesFor(options_, 0, sample.runqueue_ns, 0));
  }
  if (sample.blocked_ns > 0) {
    const size_t depth =
        sample.process->runtime == "jvm" ? kTellingJvmFunctions : kTellingFunctions;
    const std::vector<std::string_view> functions = FunctionNames(user, depth);
    const std::optional<std::string_view> pause = PauseReason(situation, functions);
    add(pause ? *pause
              : WaitReason({.syscall = syscall,
                            .hint = situation.hint,
                            .kernel_functions = FunctionNames(kernel, kernel.size()),
                            .user_functions = functions}),
        ValuesFor(options_, 0, sample.blocked_ns, 0));
  }
}

// A JVM writes its map only when asked to, or as it exits.
void ProfileMaker::NameGeneratedCode(Profile& profile) {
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

Profile ProfileMaker::Finish(std::vector<std::string> comments) {
  Profile profile = std::exchange(builder_, ProfileBuilder(types_)).Build();
  profile.period_type = {std::string(names::kCpu), "nanoseconds"};
  profile.period = options_.period_ns;
  profile.start_unix_ns = start_unix_ns_;
  profile.duration_ns = std::exchange(duration_ns_, 0);
  profile.comments = std::move(comments);
  if (kernel_warning_) profile.comments.push_back(*kernel_warning_);
  profile.jvm_usage = std::exchange(jvm_usage_, {});
  NameGeneratedCode(profile);
  return profile;
}

}  // namespace everflame
