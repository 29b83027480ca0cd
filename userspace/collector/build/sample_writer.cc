#include "userspace/collector/build/sample_writer.h"

#include <algorithm>

#include "userspace/collector/build/jvm_frames.h"
#include "userspace/collector/build/pause_reason.h"
#include "userspace/collector/build/wait_reason.h"
#include "userspace/process/syscalls.h"
#include "userspace/profile/names.h"

namespace everflame {
namespace {

// How far from the leaf the functions that explain a wait can be.
constexpr size_t kTellingFunctions = 12;
constexpr size_t kTellingJvmFunctions = 24;  // Java frames lie below those of libjvm.so.

constexpr std::string_view kOverheadFrame = "[everflame overhead]";

// The kernel calls a program bpf_prog_TAG_NAME. These are ours that run in a target's threads.
bool IsOwnProgram(std::string_view symbol) {
  constexpr std::string_view kPrograms[] = {
      "on_switch",         "on_scheduler_exit", "on_finish_switch", "on_user_return",
      "on_new_task",       "on_rename",         "on_cgroup_move",   "on_prepare_exec",
      "on_exec",           "on_begin_exit",     "on_exit_function", "on_exit",
      "on_task_free",      "on_pause_point",    "on_pause_link",    "on_allocation",
      "on_allocation_link"};
  constexpr size_t kNameStart = std::string_view("bpf_prog_0123456789abcdef_").size();
  return symbol.starts_with("bpf_prog_") && symbol.size() > kNameStart &&
         std::ranges::count(kPrograms, symbol.substr(kNameStart)) > 0;
}

std::string SyscallOf(const SampleKey& situation) {
  return situation.syscall < 0 ? "" : SyscallName(situation.syscall, situation.compat_syscall);
}

}  // namespace

SampleWriter::SampleWriter(ProfileBuilder& builder, const LocationTable& locations,
                           const std::map<std::string, std::string>& labels, bool kernel_has_names)
    : builder_(builder),
      locations_(locations),
      labels_(labels),
      kernel_has_names_(kernel_has_names),
      keys_{builder.AddString(names::kState), builder.AddString(names::kTid),
            builder.AddString(names::kThread), builder.AddString(names::kActivity),
            builder.AddString(names::kSyscall)} {}

std::vector<std::string_view> SampleWriter::FunctionNames(std::span<const Profile::Id> stack,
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

std::span<const Profile::Id> SampleWriter::KernelPart(const SampleKey& situation) const {
  const std::span<const Profile::Id> frames = locations_.Of(situation.kernel);
  if (!kernel_has_names_) return frames.first(std::min<size_t>(frames.size(), 1));
  if (!situation.after_wait) return frames;
  // Above the scheduler lie only our hook's own frames.
  const std::vector<std::string_view> functions = FunctionNames(frames, kTellingFunctions);
  const auto scheduler = std::ranges::find_if(functions, [](std::string_view name) {
    return name == "__schedule" || name == "schedule_tail";
  });
  return scheduler == functions.end() ? frames : frames.subspan(scheduler - functions.begin());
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

SampleWriter::Reading& SampleWriter::ReadingOf(const RawSample& sample) {
  const SampleKey& situation = sample.situation;
  const auto [known, is_new] = readings_.try_emplace(ReadingKey(
      situation.user.get(), situation.kernel.get(), situation.syscall, situation.compat_syscall,
      situation.after_wait, situation.hint, situation.pause.kind, situation.pause.coincides,
      sample.process->runtime == "jvm"));
  if (!is_new) return known->second;
  const std::span<const Profile::Id> kernel = KernelPart(situation);
  const std::span<const Profile::Id> user = locations_.Of(situation.user);
  std::vector<Profile::Id> joined(kernel.begin(), kernel.end());
  MarkOwnOverhead(joined);
  joined.insert(joined.end(), user.begin(), user.end());
  if (joined.empty()) joined.push_back(builder_.AddNamedLocation(names::kNoStackFrame));
  return known->second = {.stack = builder_.AddStack(joined),
                          .syscall = builder_.AddString(SyscallOf(situation))};
}

std::string_view SampleWriter::BlockedState(const RawSample& sample) const {
  const SampleKey& situation = sample.situation;
  const size_t depth = sample.process->runtime == "jvm" ? kTellingJvmFunctions : kTellingFunctions;
  const std::vector<std::string_view> user = FunctionNames(locations_.Of(situation.user), depth);
  if (const std::optional<std::string_view> pause = PauseReason(situation, user)) return *pause;
  return WaitReason({.syscall = SyscallOf(situation),
                     .hint = situation.hint,
                     .kernel_functions = FunctionNames(KernelPart(situation), SIZE_MAX),
                     .user_functions = user});
}

std::string_view SampleWriter::RunnableState(const SampleKey& situation) const {
  if (!situation.pause.preempted) return "runqueue";
  return PauseReason(situation, FunctionNames(locations_.Of(situation.user), kTellingFunctions))
      .value_or("runqueue");
}

std::string_view SampleWriter::ActivityOf(const SampleKey& situation) const {
  if (!situation.thread) return "app";
  const std::string_view activity = situation.thread->activity;
  const bool collects = activity == "vm" &&
                        IsCollectingGarbage(FunctionNames(locations_.Of(situation.user), SIZE_MAX));
  return collects ? "gc" : activity;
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
  for (const auto& [key, text] : labels_) add(key, text);
  return labels;
}

// The first is `state`, as yet without a value.
Profile::LabelSet SampleWriter::LabelsOf(const RawSample& sample, Profile::StringId syscall) {
  const SampleKey& situation = sample.situation;
  const std::array<Profile::Label, 5> own = {
      {{keys_.state},
       {.key = keys_.tid, .number = sample.tid},
       {keys_.thread, builder_.AddString(situation.ThreadName())},
       {keys_.activity, builder_.AddString(ActivityOf(situation))},
       {keys_.syscall, syscall}}};
  const Profile::LabelSet& shared = LabelsOf(*sample.process);
  Profile::LabelSet labels;
  labels.reserve(own.size() + shared.size());
  labels.assign(own.begin(), own.end());
  labels.insert(labels.end(), shared.begin(), shared.end());
  if (sample.allocated_class) {
    labels.push_back(
        {builder_.AddString(names::kClass), builder_.AddString(*sample.allocated_class)});
  }
  return labels;
}

Profile::Values SampleWriter::ValuesFor(int64_t cpu_ns, int64_t offcpu_ns, int64_t ticks,
                                        int64_t bytes) const {
  Profile::Values values;
  for (const Profile::ValueType& type : builder_.profile().types) {
    values.push_back(type.name == names::kCpu          ? cpu_ns
                     : type.name == names::kOffCpu     ? offcpu_ns
                     : type.name == names::kWall       ? cpu_ns + offcpu_ns
                     : type.name == names::kAllocSpace ? bytes
                                                       : ticks);
  }
  return values;
}

void SampleWriter::Add(const RawSample& sample) {
  Reading& reading = ReadingOf(sample);
  Profile::LabelSet labels = LabelsOf(sample, reading.syscall);
  const auto add = [&](Profile::LabelSet set, Profile::StringId state,
                       const Profile::Values& values) {
    set.front().text = state;
    builder_.AddSample(reading.stack, builder_.AddLabels(std::move(set)), values);
  };
  if (sample.cpu_ns > 0 || sample.ticks > 0 || sample.allocated_bytes > 0) {
    add(labels, builder_.AddString("running"),
        ValuesFor(sample.cpu_ns, 0, sample.ticks, sample.allocated_bytes));
  }
  if (sample.runqueue_ns > 0) {
    add(labels, builder_.AddString(RunnableState(sample.situation)),
        ValuesFor(0, sample.runqueue_ns, 0, 0));
  }
  if (sample.interrupt_ns > 0) {
    add(labels, builder_.AddString("interrupt"), ValuesFor(0, sample.interrupt_ns, 0, 0));
  }
  if (sample.blocked_ns > 0) {
    if (reading.blocked_state == 0)
      reading.blocked_state = builder_.AddString(BlockedState(sample));
    add(std::move(labels), reading.blocked_state, ValuesFor(0, sample.blocked_ns, 0, 0));
  }
}

}  // namespace everflame
