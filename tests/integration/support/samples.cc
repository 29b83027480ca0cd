#include "tests/integration/support/samples.h"

#include <gtest/gtest.h>
#include <re2/re2.h>

#include <algorithm>

#include "userspace/base/clock.h"
#include "userspace/profile/codec/load.h"
#include "userspace/profile/names.h"

namespace everflame::test {
namespace {

// Where the loader, libc and Go start threads, fibers and system stacks.
constexpr const char* kThreadRoots =
    R"(_start|_dl_start_user|_*(GI_+)?clone3?|__start_context|make_fcontext|)"
    R"(runtime\.(goexit|mstart|rt0_go|clone|mcall|morestack)(\.abi0)?)";

// A stripped program's _start has no name, but what it calls has.
constexpr const char* kCalledByStart = "__libc_start_main.*";

void SpellOutFrames(const Profile& profile, const Profile::Sample& packed, Sample& sample) {
  for (const Profile::Id id : profile.stacks[packed.stack]) {
    const Profile::Location& location = profile.locations[id];
    const std::string mapping = location.mapping == Profile::kNoMapping
                                    ? ""
                                    : profile.strings[profile.mappings[location.mapping].path];
    for (const Profile::Line& line : location.lines) {
      const Profile::Function& function = profile.functions[line.function];
      const std::string& name = profile.strings[function.name];
      (mapping == names::kKernelMapping ? sample.kernel_frames : sample.user_frames)
          .push_back(name);
      if (mapping.starts_with("[java:") && mapping != "[java:stub]") {
        sample.java_frames.push_back({name, profile.strings[function.file], line.number, mapping});
      }
    }
  }
  std::reverse(sample.user_frames.begin(), sample.user_frames.end());
  std::reverse(sample.kernel_frames.begin(), sample.kernel_frames.end());
  std::reverse(sample.java_frames.begin(), sample.java_frames.end());
}

Sample SpellOut(const Profile& profile, const Profile::Sample& packed) {
  Sample sample;
  SpellOutFrames(profile, packed, sample);
  for (const Profile::Label& label : profile.label_sets[packed.labels]) {
    const std::string& key = profile.strings[label.key];
    sample.labels[key] = profile.LabelValue(packed, key);
  }
  const auto seconds = [&](std::string_view type) {
    const std::optional<size_t> index = profile.FindType(type);
    return index ? ToSeconds(packed.values[*index]) : 0;
  };
  sample.cpu = seconds(names::kCpu);
  sample.offcpu = seconds(names::kOffCpu);
  sample.wall = seconds(names::kWall);
  sample.wakeup = seconds(names::kWakeup);
  if (const std::optional<size_t> index = profile.FindType(names::kAllocSpace)) {
    sample.allocated = static_cast<double>(packed.values[*index]);
  }
  return sample;
}

std::string LabelOf(const Sample& sample, const std::string& label) {
  const auto found = sample.labels.find(label);
  return found == sample.labels.end() ? "" : found->second;
}

const RE2& Compiled(const std::string& pattern) {
  static std::map<std::string, RE2> compiled;
  const RE2& expression = compiled.try_emplace(pattern, pattern).first->second;
  if (!expression.ok()) ADD_FAILURE() << "bad pattern: " << pattern;
  return expression;
}

std::string Describe(const Sample& sample) {
  constexpr size_t kFramesAtEachEnd = 6;
  std::string text = LabelOf(sample, "process") + " " + LabelOf(sample, "state") + " " +
                     LabelOf(sample, "syscall") + ":";
  for (const auto* frames : {&sample.user_frames, &sample.kernel_frames}) {
    for (size_t i = 0; i < frames->size(); ++i) {
      if (i < kFramesAtEachEnd || i + kFramesAtEachEnd >= frames->size()) {
        text += " " + (*frames)[i].substr(0, 60);
      } else if (i == kFramesAtEachEnd) {
        text += " ...";
      }
    }
    text += " |";
  }
  return text;
}

}  // namespace

bool Sample::HasFrame(const std::string& name) const {
  return std::count(user_frames.begin(), user_frames.end(), name) > 0 ||
         std::count(kernel_frames.begin(), kernel_frames.end(), name) > 0;
}

size_t Sample::CountFrames(const std::string& pattern) const {
  const RE2& expression = Compiled(pattern);
  const auto matches = [&](const std::string& name) { return RE2::PartialMatch(name, expression); };
  return std::count_if(user_frames.begin(), user_frames.end(), matches) +
         std::count_if(kernel_frames.begin(), kernel_frames.end(), matches);
}

bool Sample::truncated() const {
  return !user_frames.empty() && user_frames.front() == names::kTruncatedFrame;
}

bool Sample::complete() const {
  if (user_frames.empty() || truncated()) return false;
  return RE2::FullMatch(user_frames[0], Compiled(kThreadRoots)) ||
         (user_frames.size() > 1 && RE2::FullMatch(user_frames[1], Compiled(kCalledByStart)));
}

Samples Samples::Load(const std::string& path) {
  Samples loaded;
  const absl::StatusOr<Profile> profile = LoadProfile(path);
  if (!profile.ok()) {
    ADD_FAILURE() << profile.status();
    return loaded;
  }
  for (const Profile::Sample& sample : profile->samples) {
    auto spelt = std::make_shared<Sample>(SpellOut(*profile, sample));
    const bool has_waiter = spelt->labels.contains(std::string(names::kWaiterState));
    (has_waiter ? loaded.of_waiters_ : loaded.samples_).push_back(std::move(spelt));
  }
  for (const Profile::Mapping& mapping : profile->mappings) {
    loaded.mappings_.insert(profile->strings[mapping.path]);
  }
  loaded.duration_ = ToSeconds(profile->duration_ns);
  return loaded;
}

Samples Samples::OfWaiters() const {
  Samples kept = *this;
  kept.samples_ = of_waiters_;
  return kept;
}

Samples Samples::Where(const std::function<bool(const Sample&)>& keep) const {
  Samples kept = *this;
  std::erase_if(kept.samples_, [&](const auto& sample) { return !keep(*sample); });
  return kept;
}

Samples Samples::With(const std::string& label, const std::string& value) const {
  return Where([&](const Sample& sample) { return LabelOf(sample, label) == value; });
}

Samples Samples::Without(const std::string& label, const std::string& value) const {
  return Where([&](const Sample& sample) { return LabelOf(sample, label) != value; });
}

Samples Samples::Under(const std::string& function) const {
  return Where([&](const Sample& sample) { return sample.HasFrame(function); });
}

Samples Samples::Matching(const std::string& frame_pattern) const {
  return Where([&](const Sample& sample) { return sample.CountFrames(frame_pattern) > 0; });
}

Samples Samples::Complete() const { return Where(&Sample::complete); }

Samples Samples::Incomplete() const { return Where(std::not_fn(&Sample::complete)); }

Names Samples::Values(const std::string& label) const {
  Names values;
  for (const auto& sample : samples_) values.insert(LabelOf(*sample, label));
  return values;
}

Names Samples::FrameNames(const std::string& pattern) const {
  Names found;
  for (const auto& sample : samples_) {
    found.insert(sample->user_frames.begin(), sample->user_frames.end());
    found.insert(sample->kernel_frames.begin(), sample->kernel_frames.end());
  }
  std::erase_if(found,
                [&](const auto& name) { return !RE2::PartialMatch(name, Compiled(pattern)); });
  return found;
}

double Samples::Sum(double Sample::* value) const {
  double sum = 0;
  for (const auto& sample : samples_) sum += (*sample).*value;
  return sum;
}

std::ostream& operator<<(std::ostream& out, const Samples& samples) {
  std::map<std::string, double> seconds_by_stack;
  for (const auto& sample : samples.samples_) {
    seconds_by_stack[Describe(*sample)] += sample->cpu + sample->offcpu;
  }
  std::multimap<double, std::string, std::greater<>> heaviest;
  for (const auto& [stack, seconds] : seconds_by_stack) heaviest.emplace(seconds, stack);
  out << "cpu " << samples.cpu() << " s, offcpu " << samples.offcpu() << " s\n";
  int lines = 0;
  for (const auto& [seconds, stack] : heaviest) {
    if (++lines > 8) break;
    out << "  " << seconds << " s " << stack << "\n";
  }
  return out;
}

}  // namespace everflame::test
