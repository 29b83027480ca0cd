#include "userspace/collector/build/sample_writer.h"

#include <algorithm>

#include "userspace/base/text.h"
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

// One key serves all parts of a wait, but some labels are about one part only.
bool AppliesTo(std::string_view label, TimePart part, std::string_view state) {
  if (label == names::kQuota) return part == TimePart::kThrottled;
  if (label == names::kWaker) return part == TimePart::kBlocked;
  if (label == names::kSocket) return state == states::kNetwork;
  // The recorder could only guess at the state.
  constexpr std::array kOfLock = {names::kLock, names::kHolder, names::kHolderTid,
                                  names::kDeadlock};
  return state == states::kLock || std::ranges::count(kOfLock, label) == 0;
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
               builder.profile().FindType(names::kSamples)},
      owners_(builder.profile()) {}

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
  if (!key.from_scheduler) return frames;
  // Above the scheduler lie only our hook's own frames.
  constexpr size_t kHookFunctions = 12;
  const std::vector<std::string_view> functions = NamesOf(frames, kHookFunctions);
  const auto scheduler = std::ranges::find_if(functions, [](std::string_view name) {
    return name == "__schedule" || name == "schedule_tail" || name == "try_to_wake_up";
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
  const auto [known, is_new] = readings_.try_emplace(ReadingKey(
      key.user.get(), key.kernel.get(), key.syscall, key.compat_syscall, key.from_scheduler,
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
  for (const auto& [name, value] : own.all()) {
    const auto id = name == names::kHolderTid ? ParseInteger<int64_t>(value) : std::nullopt;
    labels.push_back(
        {builder_.AddString(name), id ? 0 : builder_.AddString(value), id.value_or(0)});
  }
  if (const std::string_view lock = locations_.NameOf(own.lock_variable()); !lock.empty()) {
    labels.push_back({builder_.AddString(names::kLock), builder_.AddString(lock)});
  }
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

Profile::StringId SampleWriter::StateOf(const RawSample& sample, TimePart part) {
  switch (part) {
    case TimePart::kCpu:
      return builder_.AddString(states::kRunning);
    case TimePart::kRunQueue:
      return builder_.AddString(RunnableState(sample));
    case TimePart::kThrottled:
      return builder_.AddString(states::kThrottled);
    case TimePart::kInterrupt:
      return builder_.AddString(states::kInterrupt);
    case TimePart::kBlocked:
      break;
  }
  Reading& reading = ReadingOf(sample);
  if (reading.blocked_state == 0) reading.blocked_state = builder_.AddString(BlockedState(sample));
  return reading.blocked_state;
}

void SampleWriter::DescribeWaiter(const RawSample& waiter, Profile::LabelSet& labels) {
  Reading& reading = ReadingOf(waiter);
  if (!reading.site) {
    const std::span<const Profile::Id> frames =
        waiter.key.user ? locations_.Of(waiter.key.user) : KernelPart(waiter.key);
    reading.site = owners_.SiteOf({frames.begin(), frames.end()});
  }
  const auto add = [&](std::string_view key, Profile::StringId text, int64_t number = 0) {
    labels.push_back({builder_.AddString(key), text, number});
  };
  add(names::kWaiter, builder_.AddString(waiter.key.ThreadName()));
  add(names::kWaiterPid, 0, waiter.process->pid);
  add(names::kWaiterFunction, *reading.site);
  const Profile::StringId state = StateOf(waiter, TimePart::kBlocked);
  add(names::kWaiterState, state);
  const std::vector<std::string>& strings = builder_.profile().strings;
  if (strings[state] != states::kLock) {
    std::erase_if(labels,
                  [&](const auto& label) { return strings[label.key] == names::kHandOver; });
    return;
  }
  std::string_view lock = locations_.NameOf(waiter.key.labels.lock_variable());
  for (const auto& [name, value] : waiter.key.labels.all()) {
    if (name == names::kLock) lock = value;
  }
  if (!lock.empty()) add(names::kLock, builder_.AddString(lock));
}

void SampleWriter::AddMoments(const RawSample& sample, TimePart part, int64_t amount,
                              Profile::Id row) {
  for (const RawMoment& raw : sample.moments) {
    if (raw.part != part) continue;
    const Profile::Moment moment{options_.monotonic_epoch_unix_ns + raw.start_ns, raw.length_ns,
                                 raw.weight};
    builder_.AddMoments(row, {&moment, 1});
  }
  if (!sample.moments.empty() || !options_.whole_batch) return;
  Profile::Moment moment = *options_.whole_batch;
  moment.weight = amount;
  builder_.AddMoments(row, {&moment, 1});
}

void SampleWriter::Add(const RawSample& sample) {
  const auto has_time = [&](TimePart part) { return sample.*RawSample::FieldOf(part) > 0; };
  if (sample.ticks == 0 && sample.amount <= 0 && std::ranges::none_of(kTimeParts, has_time)) return;
  const Reading& reading = ReadingOf(sample);
  const std::array<Profile::Label, 5> of_thread = {
      {{keys_.state},
       {.key = keys_.tid, .number = sample.tid},
       {keys_.thread, builder_.AddString(sample.key.ThreadName())},
       {keys_.activity, builder_.AddString(ActivityOf(sample))},
       {keys_.syscall, reading.syscall}}};
  Profile::LabelSet labels = LabelsOf(*sample.process, of_thread, sample.key.labels);
  if (sample.waiter) DescribeWaiter(*sample.waiter, labels);
  const auto add = [&](TimePart part, int64_t amount, const Profile::Values& values) {
    Profile::LabelSet set = labels;
    const Profile::StringId state = set.front().text = StateOf(sample, part);
    const auto& strings = builder_.profile().strings;
    std::erase_if(set, [&](const Profile::Label& label) {
      return !sample.waiter && !AppliesTo(strings[label.key], part, strings[state]);
    });
    AddMoments(sample, part, amount,
               builder_.AddSample(reading.stack, builder_.AddLabels(std::move(set)), values));
  };
  if (sample.amount > 0) {
    add(sample.amount_part, sample.amount,
        ValuesOf({{builder_.profile().FindType(sample.amount_type), sample.amount}}));
  }
  if (sample.cpu_ns > 0 || sample.ticks > 0) {
    add(TimePart::kCpu, sample.cpu_ns,
        ValuesOf({{columns_.cpu, sample.cpu_ns},
                  {columns_.wall, sample.cpu_ns},
                  {columns_.ticks, sample.ticks}}));
  }
  for (const TimePart part : std::span(kTimeParts).subspan(1)) {
    const int64_t ns = sample.*RawSample::FieldOf(part);
    if (ns > 0) add(part, ns, ValuesOf({{columns_.offcpu, ns}, {columns_.wall, ns}}));
  }
}

std::pair<Profile::Id, Profile::Id> SampleWriter::Place(const LevelSample& level,
                                                        const ProcessLabels& process) {
  return {AddStack({}, level.stack), builder_.AddLabels(LabelsOf(process, {}, level.labels))};
}

}  // namespace everflame
