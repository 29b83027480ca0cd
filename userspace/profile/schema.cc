#include "userspace/profile/schema.h"

#include <absl/strings/ascii.h>
#include <fmt/format.h>

#include <algorithm>

#include "userspace/profile/names.h"

namespace everflame::schema {
namespace {

constexpr SampleType kTypes[] = {
    {.name = names::kCpu,
     .unit = "nanoseconds",
     .title = "CPU",
     .events = "cpu",
     .pprof_route = "profile",
     .is_counted = true,
     .store = {"process_cpu", "cpu", "cpu", "nanoseconds"},
     .store_label = names::kActivity},
    {.name = names::kSamples,
     .unit = "count",
     .title = "Samples",
     .is_counted = true,
     .store = {"process_cpu", "samples", "cpu", "nanoseconds"}},
    {.name = names::kOffCpu,
     .unit = "nanoseconds",
     .title = "Off-CPU",
     .events = "offcpu",
     .pprof_route = "offcpu",
     .wait_type = names::kOffCpu,
     .store = {"off_cpu", "off_cpu"},
     .store_label = names::kState},
    {.name = names::kWall,
     .unit = "nanoseconds",
     .title = "Wall",
     .events = "cpu,offcpu",
     .pprof_route = "wall",
     .wait_type = names::kOffCpu,
     .is_counted = true,
     .store = {"wall", "wall", "cpu", "nanoseconds"}},
    {.name = names::kWakeup,
     .unit = "nanoseconds",
     .title = "Wakers",
     .how_to_get = "Wakers are recorded with off-CPU time.",
     .store = {"wakeup", "wakeup"}},
    {.name = names::kCulprit,
     .unit = "nanoseconds",
     .title = "Culprits",
     .how_to_get = "Culprits are recorded with off-CPU time.",
     .store = {"culprit", "culprit"}},
    {.name = names::kAllocSpace,
     .unit = "bytes",
     .alias = "alloc",
     .title = "Allocations",
     .how_to_get = "Allocations were not recorded. For a JVM, take a capture with allocations, or "
                   "run with -e cpu,offcpu,alloc.",
     .events = "alloc",
     .pprof_route = "allocs",
     .store = {"memory", "alloc_space", "space", "bytes"},
     .store_label = names::kActivity},
};

constexpr LabelSource kSampling = LabelSource::kSampling;

constexpr Label kLabels[] = {
    {.name = names::kPid,
     .scope = Scope::kProcess,
     .source = kSampling,
     .folded_at = Folding::kProcesses,
     .is_id = true},
    {.name = names::kTid,
     .scope = Scope::kThread,
     .source = kSampling,
     .folded_at = Folding::kThreads,
     .is_id = true},
    {names::kProcess, Scope::kProcess, kSampling, Folding::kProcesses},
    {names::kThread, Scope::kThread, kSampling, Folding::kThreads},
    {names::kRuntime, Scope::kProcess, kSampling},
    {names::kState, Scope::kSample, kSampling, Folding::kNever},
    {names::kSyscall, Scope::kSample, kSampling},
    {names::kActivity, Scope::kSample, kSampling, Folding::kNever},
    {names::kIdle, Scope::kSample, kSampling, Folding::kNever},
    {names::kClass, Scope::kSample, kSampling, Folding::kProcesses},
    {names::kWaker, Scope::kSample, kSampling, Folding::kThreads},
    {names::kLock, Scope::kSample, kSampling, Folding::kProcesses},
    {names::kHolder, Scope::kSample, kSampling, Folding::kThreads},
    {.name = names::kHolderTid,
     .scope = Scope::kSample,
     .source = kSampling,
     .folded_at = Folding::kThreads,
     .is_id = true},
    {names::kDeadlock, Scope::kSample, kSampling},
    {names::kSocket, Scope::kSample, kSampling},
    {names::kQuota, Scope::kSample, kSampling},
    {names::kWaiter, Scope::kSample, kSampling, Folding::kThreads},
    {.name = names::kWaiterPid,
     .scope = Scope::kSample,
     .source = kSampling,
     .folded_at = Folding::kProcesses,
     .is_id = true},
    {names::kWaiterFunction, Scope::kSample, kSampling, Folding::kProcesses},
    {names::kWaiterState, Scope::kSample, kSampling},
    {names::kHandOver, Scope::kSample, kSampling},
    {.name = names::kServiceName, .source = kSampling, .otel_name = "service.name"},
    {.name = names::kNamespace, .source = LabelSource::kPod, .otel_name = "k8s.namespace.name"},
    {.name = names::kPod, .source = LabelSource::kPod, .otel_name = "k8s.pod.name"},
    {.name = names::kContainer, .source = LabelSource::kPod, .otel_name = "k8s.container.name"},
    {.name = names::kWorkload, .source = LabelSource::kPod},
    {.name = names::kNode, .source = LabelSource::kAgent, .otel_name = "k8s.node.name"},
    {.name = names::kPeer, .source = LabelSource::kAgent},
};

constexpr State kStates[] = {
    {states::kRunning, "Running", StateKind::kRunning},
    {states::kRunQueue, "Run queue", StateKind::kRunnable},
    {states::kThrottled, "Throttled", StateKind::kRunnable},
    {states::kInterrupt, "Interrupts", StateKind::kRunnable},
    {states::kLock, "Lock", StateKind::kContended, /*is_io=*/false, "for a lock"},
    {states::kDisk, "Disk", StateKind::kContended, /*is_io=*/true, "for the disk"},
    {states::kGcPause, "GC pause", StateKind::kPaused},
    {states::kSafepoint, "Safepoint", StateKind::kPaused},
    {states::kStopped, "Stopped", StateKind::kPaused},
    {states::kNetwork, "Network", StateKind::kPeer, /*is_io=*/true, "on a socket"},
    {states::kPipe, "Pipe", StateKind::kPeer, /*is_io=*/true, "on a pipe"},
    {states::kSleep, "Sleep", StateKind::kVoluntary},
    {states::kPoll, "Poll", StateKind::kVoluntary, /*is_io=*/true},
    {states::kIdle, "Parked", StateKind::kVoluntary},
    {states::kOther, "Other", StateKind::kVoluntary},
};
static_assert(std::end(kStates)[-1].name == states::kOther);

template <typename Rows>
auto* FindRow(const Rows& rows, std::string_view name) {
  const auto row = std::ranges::find_if(rows, [&](const auto& each) { return each.name == name; });
  return row == std::end(rows) ? nullptr : &*row;
}

std::string WithOnlyWordCharacters(std::string name) {
  std::ranges::replace_if(name, [](char c) { return !absl::ascii_isalnum(c); }, '_');
  return name.empty() || absl::ascii_isdigit(name[0]) ? "_" + name : name;
}

}  // namespace

std::span<const SampleType> Types() { return kTypes; }

SampleType DescribeType(std::string_view name) {
  const SampleType* row = FindRow(kTypes, name);
  return row != nullptr ? *row : SampleType{.name = name};
}

std::optional<Profile::ValueType> FindType(std::string_view name) {
  const SampleType* row = FindRow(kTypes, name);
  if (row == nullptr) return std::nullopt;
  return Profile::ValueType{std::string(row->name), std::string(row->unit), row->is_level};
}

std::string_view FullTypeName(std::string_view name) {
  const auto* row = std::ranges::find(kTypes, name, &SampleType::alias);
  return name.empty() || row == std::end(kTypes) ? name : row->name;
}

std::string_view EventsOf(std::string_view name) {
  const SampleType type = DescribeType(FullTypeName(name));
  return type.alias.empty() || type.alias == name ? type.events : "";
}

std::string StoreType::GrafanaId() const {
  return fmt::format("{}:{}:{}:{}:{}", series, type.name, type.unit, period_type.name,
                     period_type.unit);
}

StoreType StoreTypeOf(const Profile::ValueType& type) {
  const SampleType* row = FindRow(kTypes, type.name);
  if (row == nullptr) {
    const std::string name = WithOnlyWordCharacters(type.name);
    return {.series = name,
            .type = {name, WithOnlyWordCharacters(type.unit), type.is_level},
            .is_pushed = true,
            .label = names::kActivity};
  }
  const StoreName& store = row->store;
  return {.series = std::string(store.series),
          .type = {std::string(store.type), std::string(row->unit), row->is_level},
          .period_type = {std::string(store.period_type), std::string(store.period_unit)},
          .has_cpu_period = store.period_type == names::kCpu,
          .is_pushed = !row->store_label.empty(),
          .label = row->store_label};
}

std::span<const Label> Labels() { return kLabels; }

Label DescribeLabel(std::string_view name, DeclaredLabels declared) {
  if (const Label* row = FindRow(kLabels, name)) return *row;
  const Profile::LabelType* type = FindRow(declared, name);
  if (type == nullptr) return {.name = name};
  Label label{.name = name, .scope = type->scope, .cardinality = type->cardinality};
  if (label.is_high_cardinality()) {
    label.folded_at = Folding::kHighCardinality;
  } else if (label.scope != Scope::kTarget) {
    label.folded_at = label.scope == Scope::kThread ? Folding::kThreads : Folding::kProcesses;
  }
  return label;
}

bool HasHighCardinality(const Profile& profile) {
  return std::ranges::any_of(profile.LabelKeys(), [&](std::string_view key) {
    return DescribeLabel(key, profile.label_types).is_high_cardinality();
  });
}

bool AddLabelTypes(DeclaredLabels more, std::vector<Profile::LabelType>& all) {
  constexpr size_t kMaxLabelTypes = 256;
  bool fits = true;
  for (const Profile::LabelType& type : more) {
    const auto known = std::ranges::find(all, type.name, &Profile::LabelType::name);
    if (known != all.end()) {
      known->scope = std::max(known->scope, type.scope);
      known->cardinality = std::max(known->cardinality, type.cardinality);
    } else if (all.size() < kMaxLabelTypes) {
      all.push_back(type);
    } else {
      fits = false;
    }
  }
  return fits;
}

std::optional<Profile::LabelType> ParseLabelType(std::string_view name, std::string_view scope,
                                                 std::string_view cardinality) {
  const auto* scope_name = std::ranges::find(kScopeNames, scope);
  const auto* cardinality_name = std::ranges::find(kCardinalityNames, cardinality);
  if (scope_name == std::end(kScopeNames) || cardinality_name == std::end(kCardinalityNames)) {
    return std::nullopt;
  }
  return Profile::LabelType{std::string(name), static_cast<Scope>(scope_name - kScopeNames),
                            static_cast<Cardinality>(cardinality_name - kCardinalityNames)};
}

std::span<const State> States() { return kStates; }

const State& DescribeState(std::string_view name) {
  const State* row = FindRow(kStates, name);
  return row != nullptr ? *row : States().back();
}

}  // namespace everflame::schema
