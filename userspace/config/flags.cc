#include "userspace/config/flags.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>

#include "userspace/base/files.h"
#include "userspace/base/text.h"
#include "userspace/base/units.h"
#include "userspace/kernel/cpus/cpu_list.h"
#include "userspace/profile/schema.h"

namespace everflame {
namespace {

constexpr int kMaxFrequencyHz = 20'000;
constexpr int kMaxDepthLimit = 32'768;  // As many return addresses as the largest stack copy holds.

absl::StatusOr<pid_t> ParseProcess(std::string_view text) {
  const std::optional<pid_t> pid = ParseInteger<pid_t>(Trim(text));
  if (!pid || *pid <= 0) return InvalidInput("-p: '{}' is not a process ID", text);
  std::optional<pid_t> process;
  ForEachLine(fmt::format("/proc/{}/status", *pid), [&](std::string_view line) {
    if (TakeWord(line) == "Tgid:") process = ParseInteger<pid_t>(TakeWord(line));
  }).IgnoreError();
  if (!process)
    return Failure("there is no process {} in this PID namespace; check it with ps", *pid);
  if (process != pid) {
    return InvalidInput(
        "-p: {0} is a thread of process {1}; use -p {1} --selector '{{tid=\"{0}\"}}'", *pid,
        *process);
  }
  return *pid;
}

absl::Status AddLabel(std::string_view text, std::map<std::string, std::string>& labels) {
  std::string_view value = text;
  const std::string key(TakeUntil(value, '='));
  if (value.empty() || !RE2::FullMatch(key, "[a-zA-Z][a-zA-Z0-9_]*")) {
    return InvalidInput(
        "--label: '{}' is not NAME=VALUE with a name of letters, digits and _ that starts with a "
        "letter",
        text);
  }
  if (schema::DescribeLabel(key).source == schema::LabelSource::kSampling) {
    return InvalidInput("--label: Everflame sets '{}' itself; choose another name", key);
  }
  labels[key] = value;
  return absl::OkStatus();
}

absl::StatusOr<std::vector<int>> ParseCpus(const std::vector<std::string>& lists) {
  if (lists.empty()) return std::vector<int>();
  const std::string text = fmt::format("{}", fmt::join(lists, ","));
  const std::optional<std::vector<int>> cpus = ParseCpuList(text);
  if (!cpus) return InvalidInput("--cpus: '{}' is not a list of CPUs, such as 0-3,8", text);
  const std::vector<int> present = PresentCpus();
  if (const std::vector<int> absent = CpusWithout(*cpus, present); !absent.empty()) {
    return InvalidInput("--cpus: this machine has no CPU {}; choose from {}", FormatCpuList(absent),
                        FormatCpuList(present));
  }
  if (CpusToSample(*cpus).empty()) {
    return InvalidInput("--cpus: none of {} is online; choose from {}", FormatCpuList(*cpus),
                        FormatCpuList(OnlineCpus()));
  }
  return *cpus;
}

}  // namespace

absl::StatusOr<std::optional<Target>> ParseTarget(const TargetFlags& flags) {
  const int given = int{flags.all} + int{!flags.pids.empty()} + int{flags.cgroup.has_value()};
  if (flags.children && flags.pids.empty()) return InvalidInput("--children goes with -p PID");
  if (given == 0) return std::nullopt;
  if (given > 1) return InvalidInput("give only one of -p, --cgroup and -a");
  if (flags.all) return Target{.kind = TARGET_NAMESPACE};
  if (flags.cgroup == "") return InvalidInput("--cgroup is empty; give the path of a cgroup");
  if (flags.cgroup) return Target{.kind = TARGET_CGROUP, .cgroup = *flags.cgroup};
  Target target{.kind = TARGET_PIDS, .with_children = flags.children};
  for (const std::string& text : flags.pids) {
    ASSIGN_OR_RETURN(target.pids.emplace_back(), ParseProcess(text));
  }
  return target;
}

std::string TitleOf(const Target& target) {
  if (target.kind == TARGET_CGROUP) return "cgroup " + target.cgroup;
  if (target.kind == TARGET_NAMESPACE) return "all processes";
  return fmt::format("PID {}", fmt::join(target.pids, ", "));
}

absl::Status CheckEvents(std::string_view option, const std::vector<std::string>& events) {
  std::vector<std::string_view> known;
  for (const schema::SampleType& type : schema::Types()) {
    if (Split(type.events, ',').size() == 1) known.push_back(type.events);
  }
  for (const std::string& event : events) {
    if (!schema::EventsOf(event).empty()) continue;
    return InvalidInput("{}: unknown event '{}'; choose from {} and {}", option,
                        ToPrintable(event.substr(0, 64)),
                        fmt::join(known.begin(), known.end() - 1, ", "), known.back());
  }
  return absl::OkStatus();
}

absl::StatusOr<SessionOptions> ParseSampling(const SamplingFlags& flags) {
  if (flags.frequency_hz < 1 || flags.frequency_hz > kMaxFrequencyHz) {
    return InvalidInput("-F must be from 1 to {} samples a second", kMaxFrequencyHz);
  }
  if (flags.max_depth < 1 || flags.max_depth > kMaxDepthLimit) {
    return InvalidInput("--max-depth must be from 1 to {}", kMaxDepthLimit);
  }
  SessionOptions options{.cpu = false,
                         .offcpu = false,
                         .probe_pauses = !flags.no_jvm_probes,
                         .frequency_hz = flags.frequency_hz,
                         .max_depth = static_cast<size_t>(flags.max_depth)};
  RETURN_IF_ERROR(CheckEvents("-e", flags.events));
  SetEvents(flags.events, options);
  if (options.alloc && flags.no_jvm_probes) {
    return InvalidInput("-e alloc needs probes in the JVM; leave out --no-jvm-probes");
  }
  if (!options.cpu && !options.offcpu && !options.alloc)
    return InvalidInput("-e: name at least one event, such as cpu");
  ASSIGN_OR_RETURN(options.cpus, ParseCpus(flags.cpus));
  ASSIGN_OR_RETURN(options.max_dwarf_bytes, ForOption("--max-dwarf", ParseSize(flags.max_dwarf)));
  for (const std::string& label : flags.labels) RETURN_IF_ERROR(AddLabel(label, options.labels));
  return options;
}

void SetEvents(const std::vector<std::string>& events, SessionOptions& options) {
  const auto wants = [&](std::string_view wanted) {
    return std::ranges::any_of(events, [&](const std::string& event) {
      return std::ranges::count(Split(schema::EventsOf(event), ','), wanted) != 0;
    });
  };
  options.cpu = wants("cpu");
  options.offcpu = wants("offcpu");
  options.alloc = wants("alloc");
}

absl::StatusOr<View> ParseView(const ViewFlags& flags) {
  ASSIGN_OR_RETURN(Selector selector, ForOption("--selector", Selector::Parse(flags.selector)));
  return View{
      .type = flags.type, .selector = std::move(selector), .by = flags.by, .lines = flags.lines};
}

absl::StatusOr<std::optional<int64_t>> ParseRunLength(const std::string& text) {
  if (text.empty()) return std::nullopt;
  ASSIGN_OR_RETURN(const int64_t length_ns, ForOption("-d", ParseDuration(text)));
  if (length_ns == 0) return InvalidInput("-d must be longer than 0");
  return length_ns;
}

absl::Status ResolveSampledType(const SessionOptions& session, View& view) {
  const std::vector<std::string> types = SampleTypeNames(session);
  view.type = std::string(schema::FullTypeName(view.type));
  if (!view.type.empty() && std::ranges::count(types, view.type) == 0) {
    return InvalidInput("--type: with these events the types are {}", fmt::join(types, ", "));
  }
  return absl::OkStatus();
}

}  // namespace everflame
