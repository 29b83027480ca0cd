#include "userspace/collector/build/sample_writer.h"

#include <algorithm>

#include "userspace/collector/build/wait_reason.h"
#include "userspace/process/syscalls.h"
#include "userspace/profile/names.h"
#include "userspace/profile/schema.h"

namespace everflame {
namespace {

constexpr std::string_view kOverheadFrame = "[everflame overhead]";

std::string SyscallOf(const SampleKey& key) {
  return key.syscall < 0 ? "" : SyscallName(key.syscall, key.compat_syscall);
}

std::optional<std::string_view> StateInPause(const RawSample& sample, FunctionNames functions) {
  const SampleKey& key = sample.key;
  if (key.hint == WaitHint::kStopped || !key.user) return std::nullopt;
  for (const RuntimeType* runtime : sample.process->runtimes) {
    if (const auto state = runtime->StateInPause(*key.user, key.pause, functions)) return state;
  }
  return std::nullopt;
}

}  // namespace

SampleWriter::SampleWriter(ProfileBuilder& builder, const LocationTable& locations,
                           const Options& options)
    : builder_(builder),
      locations_(locations),
      options_(options),
      keys_{builder.AddString(names::kState), builder.AddString(names::kTid),
            builder.AddString(names::kThread), builder.AddString(names::kActivity),
            builder.AddString(names::kSyscall)},
      columns_{builder.profile().FindType(names::kCpu), builder.profile().FindType(names::kOffCpu),
               builder.profile().FindType(names::kWall),
               builder.profile().FindType(names::kSamples)} {}

std::vector<std::string_view> SampleWriter::NamesOf(std::span<const Profile::Id> stack,
                                                    size_t limit) const {
  const Profile& profile = builder_.profile();
  std::vector<std::string_view> functions;
  for (const Profile::Id location : stack.first(std::min(stack.size(), limit))) {
    for (const Profile::Line& line : profile.locations[location].lines) {
      functions.push_back(profile.FunctionName(line));
    }
  }
  return functions;
}

std::span<const Profile::Id> SampleWriter::KernelPart(const SampleKey& key) const {
  const std::span<const Profile::Id> frames = locations_.Of(key.kernel);
  if (!options_.kernel_has_names) return frames.first(std::min<size_t>(frames.size(), 1));
  if (!key.after_wait) return frames;
  // Above the scheduler lie only our hook's own frames.
  constexpr size_t kHookFunctions = 12;
  const std::vector<std::string_view> functions = NamesOf(frames, kHookFunctions);
  const auto scheduler = std::ranges::find_if(functions, [](std::string_view name) {
    return name == "__schedule" || name == "schedule_tail";
  });
  return scheduler == functions.end() ? frames : frames.subspan(scheduler - functions.begin());
}

// The kernel calls a program bpf_prog_TAG_NAME.
bool SampleWriter::IsOwnProgram(std::string_view symbol) const {
  constexpr size_t kNameStart = std::string_view("bpf_prog_0123456789abcdef_").size();
  return symbol.starts_with("bpf_prog_") && symbol.size() > kNameStart &&
         std::ranges::count(options_.own_programs, symbol.substr(kNameStart)) > 0;
}

// Left as they are, our BPF programs and what they call would pass for the target's own work.
void SampleWriter::MarkOwnOverhead(std::vector<Profile::Id>& kernel) {
  const Profile& profile = builder_.profile();
  const auto program = std::find_if(kernel.rbegin(), kernel.rend(), [&](Profile::Id id) {
    return IsOwnProgram(profile.FunctionName(profile.locations[id].lines[0]));
  });
  if (program == kernel.rend()) return;
  *program = builder_.AddNamedLocation(kOverheadFrame, profile.locations[*program].mapping);
  kernel.erase(kernel.begin(), program.base() - 1);
}

Profile::Id SampleWriter::AddStack(std::vector<Profile::Id> kernel, const StackPtr& user) {
  MarkOwnOverhead(kernel);
  std::vector<Profile::Id> joined = std::move(kernel);
  std::ranges::copy(locations_.Of(user), std::back_inserter(joined));
  if (joined.empty()) joined.push_back(builder_.AddNamedLocation(names::kNoStackFrame));
  return builder_.AddStack(joined);
}

SampleWriter::Reading& SampleWriter::ReadingOf(const RawSample& sample) {
  const SampleKey& key = sample.key;
  const auto [known, is_new] = readings_.try_emplace(
      ReadingKey(key.user.get(), key.kernel.get(), key.syscall, key.compat_syscall, key.after_wait,
                 key.hint, key.pause.kind, key.pause.coincides, sample.process->runtimes));
  if (!is_new) return known->second;
  const std::span<const Profile::Id> kernel = KernelPart(key);
  return known->second = {.stack = AddStack({kernel.begin(), kernel.end()}, key.user),
                          .syscall = builder_.AddString(SyscallOf(key))};
}

std::string_view SampleWriter::BlockedState(const RawSample& sample) const {
  const SampleKey& key = sample.key;
  const RuntimeTypes& runtimes = sample.process->runtimes;
  const size_t depth =
      runtimes.empty() ? RuntimeType::kNativeTellingFunctions : runtimes[0]->telling_functions();
  const std::vector<std::string_view> user = NamesOf(locations_.Of(key.user), depth);
  if (const std::optional<std::string_view> pause = StateInPause(sample, user)) return *pause;
  return WaitReason({.syscall = SyscallOf(key),
                     .hint = key.hint,
                     .kernel_functions = NamesOf(KernelPart(key), SIZE_MAX),
                     .user_functions = user,
                     .runtimes = runtimes});
}

std::string_view SampleWriter::RunnableState(const RawSample& sample) const {
  if (!sample.key.pause.preempted) return states::kRunQueue;
  return StateInPause(sample,
                      NamesOf(locations_.Of(sample.key.user), RuntimeType::kNativeTellingFunctions))
      .value_or(states::kRunQueue);
}

std::string_view SampleWriter::ActivityOf(const RawSample& sample) const {
  std::string_view activity = sample.key.thread ? sample.key.thread->activity : activities::kApp;
  for (const RuntimeType* runtime : sample.process->runtimes) {
    activity = runtime->ActivityOf(
        activity, [&] { return NamesOf(locations_.Of(sample.key.user), SIZE_MAX); });
  }
  return activity;
}

const Profile::LabelSet& SampleWriter::LabelsOf(const ProcessLabels& process) {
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

Profile::LabelSet SampleWriter::LabelsOf(const ProcessLabels& process,
                                         std::span<const Profile::Label> of_thread,
                                         const SampleLabels& own) {
  const Profile::LabelSet& shared = LabelsOf(process);
  Profile::LabelSet labels;
  labels.reserve(of_thread.size() + shared.size() + own.all().size());
  labels.assign(of_thread.begin(), of_thread.end());
  labels.insert(labels.end(), shared.begin(), shared.end());
  for (const auto& [name, value] : own.all())
    labels.push_back({builder_.AddString(name), builder_.AddString(value)});
  return labels;
}

Profile::Values SampleWriter::ValuesOf(
    std::initializer_list<std::pair<Column, int64_t>> amounts) const {
  Profile::Values values(builder_.profile().types.size());
  for (const auto& [column, amount] : amounts) {
    if (column) values[*column] = amount;
  }
  return values;
}

void SampleWriter::Add(const RawSample& sample) {
  Reading& reading = ReadingOf(sample);
  const std::array<Profile::Label, 5> of_thread = {
      {{keys_.state},
       {.key = keys_.tid, .number = sample.tid},
       {keys_.thread, builder_.AddString(sample.key.ThreadName())},
       {keys_.activity, builder_.AddString(ActivityOf(sample))},
       {keys_.syscall, reading.syscall}}};
  Profile::LabelSet labels = LabelsOf(*sample.process, of_thread, sample.key.labels);
  const auto add = [&](Profile::LabelSet set, Profile::StringId state,
                       const Profile::Values& values) {
    set.front().text = state;
    builder_.AddSample(reading.stack, builder_.AddLabels(std::move(set)), values);
  };
  const auto off_cpu = [&](int64_t ns) {
    return ValuesOf({{columns_.offcpu, ns}, {columns_.wall, ns}});
  };
  if (sample.cpu_ns > 0 || sample.ticks > 0 || sample.amount > 0) {
    const Column measured =
        sample.amount > 0 ? builder_.profile().FindType(sample.amount_type) : std::nullopt;
    add(labels, builder_.AddString(states::kRunning),
        ValuesOf({{columns_.cpu, sample.cpu_ns},
                  {columns_.wall, sample.cpu_ns},
                  {columns_.ticks, sample.ticks},
                  {measured, sample.amount}}));
  }
  if (sample.runqueue_ns > 0)
    add(labels, builder_.AddString(RunnableState(sample)), off_cpu(sample.runqueue_ns));
  if (sample.interrupt_ns > 0)
    add(labels, builder_.AddString(states::kInterrupt), off_cpu(sample.interrupt_ns));
  if (sample.blocked_ns > 0) {
    if (reading.blocked_state == 0)
      reading.blocked_state = builder_.AddString(BlockedState(sample));
    add(std::move(labels), reading.blocked_state, off_cpu(sample.blocked_ns));
  }
}

std::pair<Profile::Id, Profile::Id> SampleWriter::Place(const LevelSample& level,
                                                        const ProcessLabels& process) {
  return {AddStack({}, level.stack), builder_.AddLabels(LabelsOf(process, {}, level.labels))};
}

}  // namespace everflame
