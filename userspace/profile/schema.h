#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "userspace/profile/profile.h"

// What Everflame knows about each sample type, label and state. To add one, add its row to a table
// in schema.cc. A profile may also bring types and labels of its own, which it describes in
// `Profile::ValueType::is_level` and `Profile::label_types`.
namespace everflame::schema {

// How Pyroscope, Parca and Grafana name a sample type.
struct StoreName {
  std::string_view series;  // The value of `__name__`.
  std::string_view type;
  std::string_view period_type;  // Empty if it has no period.
  std::string_view period_unit;
};

struct SampleType {
  std::string_view name;
  std::string_view unit;
  bool is_level = false;
  std::string_view alias;  // A short name for `--type`, and then its name for `-e`.
  std::string_view title;  // In the web UI.
  std::string_view
      how_to_get;           // What the web UI says if it was not recorded, unless that is plain.
  std::string_view events;  // What `-e` must list for it. Empty if it comes with another type.
  std::string_view pprof_route;  // Under /debug/pprof/. Empty for none.
  std::string_view wait_type;    // The type that holds the part of it that is waiting, if any.
  bool is_counted = false;       // The type `samples` counts its samples, but for waits.
  StoreName store;
  // The one label that stays on its samples in a store. Empty if it is not pushed, as a store can
  // derive it from other types.
  std::string_view store_label;
};

std::span<const SampleType> Types();

// A row that has only the name if the table lacks it.
SampleType DescribeType(std::string_view name);

// Nothing unless it is one that Everflame records.
std::optional<Profile::ValueType> FindType(std::string_view name);

// The name for which an alias stands. Any other name stays as it is.
std::string_view FullTypeName(std::string_view name);

// What `-e NAME` records, with commas between them: "cpu,offcpu" for "wall". Empty if unknown.
std::string_view EventsOf(std::string_view name);

// A profile's sample type as stores and Grafana know it. One that the table lacks is pushed under
// its own name, with an underscore for each character that a store may refuse.
struct StoreType {
  // Such as "process_cpu:cpu:nanoseconds:cpu:nanoseconds". Grafana takes units and rates from it.
  std::string GrafanaId() const;

  std::string series;
  Profile::ValueType type;
  Profile::ValueType period_type;  // Without a name if it has no period.
  bool has_cpu_period = false;     // The period is the profile's own. Any other is 1.
  bool is_pushed = false;
  std::string_view label;  // The one that stays on its samples.
};

StoreType StoreTypeOf(const Profile::ValueType& type);

using Scope = Profile::LabelType::Scope;
using Cardinality = Profile::LabelType::Cardinality;
using DeclaredLabels = std::span<const Profile::LabelType>;  // A profile's `label_types`.

enum class LabelSource : uint8_t {
  kSampling,  // In every command, and outside a cluster too.
  kPod,
  kAgent,
  kOther,  // The user, a runtime or another profiler.
};

// The steps in which history gives up labels, so that label sets fall together.
enum class Folding : uint8_t { kHighCardinality, kThreads, kProcesses, kServices, kNever };

struct Label {
  // Whether a store or Prometheus may have a series for each of its values.
  bool names_series() const { return scope == Scope::kTarget && !is_high_cardinality(); }
  bool varies_within_process() const { return scope >= Scope::kThread; }
  // It may have a value for each sample. It can be selected on, but is never a key of totals.
  bool is_high_cardinality() const { return cardinality == Cardinality::kHigh; }

  std::string_view name;
  Scope scope = Scope::kTarget;
  LabelSource source = LabelSource::kOther;
  Folding folded_at = Folding::kServices;
  Cardinality cardinality = Cardinality::kLow;
  bool is_id = false;          // Folding drops it, where it would give another a common value.
  std::string_view otel_name;  // In OpenTelemetry's conventions, if they have one for it.
};

std::span<const Label> Labels();

// The table's row, or else what the profile declares. Any other label, such as a pod's or one from
// `--label`, is taken to have one value for a whole target.
Label DescribeLabel(std::string_view name, DeclaredLabels declared = {});

// Whether any of its labels is of high cardinality.
bool HasHighCardinality(const Profile& profile);

// Adds those of `more` that are new. If two disagree, the narrower scope and the higher cardinality
// hold. False if there was no room for one.
bool AddLabelTypes(DeclaredLabels more, std::vector<Profile::LabelType>& all);

// As files and the API spell them, in the order of the enumerators.
inline constexpr std::string_view kScopeNames[] = {"target", "process", "thread", "sample"};
inline constexpr std::string_view kCardinalityNames[] = {"low", "high"};

// Nothing if either word is none of those.
std::optional<Profile::LabelType> ParseLabelType(std::string_view name, std::string_view scope,
                                                 std::string_view cardinality);

enum class StateKind : uint8_t {
  kRunning,
  kRunnable,   // It lacks only a CPU.
  kPaused,     // Something stopped it wherever it was.
  kContended,  // It waits for something that should never take long.
  kPeer,       // It waits for the other end of a socket or a pipe.
  kVoluntary,  // It waits for a time or an event.
};

struct State {
  // Whether it can be a wait for work. profile/idle.h decides that for each sample.
  bool may_be_idle() const { return kind >= StateKind::kPeer; }
  bool is_blocked() const { return kind >= StateKind::kPaused; }
  // Otherwise it is chance in which function the state struck.
  bool is_caused_by_stack() const {
    return kind != StateKind::kRunnable && kind != StateKind::kPaused;
  }

  std::string_view name;
  std::string_view title;
  StateKind kind = StateKind::kVoluntary;
  bool is_io = false;
  std::string_view waits = "inside a task";  // Completes "The thread waited".
};

// In the order in which charts stack them.
std::span<const State> States();

// That of `other` if the table lacks it.
const State& DescribeState(std::string_view name);

}  // namespace everflame::schema

// The values of the label `state`.
namespace everflame::states {

constexpr std::string_view kRunning = "running";
constexpr std::string_view kRunQueue = "runqueue";
constexpr std::string_view kThrottled = "throttled";
constexpr std::string_view kInterrupt = "interrupt";
constexpr std::string_view kLock = "lock";
constexpr std::string_view kIdle = "idle";
constexpr std::string_view kSleep = "sleep";
constexpr std::string_view kPoll = "poll";
constexpr std::string_view kNetwork = "network";
constexpr std::string_view kPipe = "pipe";
constexpr std::string_view kDisk = "disk";
constexpr std::string_view kStopped = "stopped";
constexpr std::string_view kGcPause = "gc_pause";
constexpr std::string_view kSafepoint = "safepoint";
constexpr std::string_view kOther = "other";

}  // namespace everflame::states

// The values of the label `waker` that are no thread.
namespace everflame::wakers {

constexpr std::string_view kTimer = "[timer]";
constexpr std::string_view kNetwork = "[network]";
constexpr std::string_view kDisk = "[disk]";
constexpr std::string_view kInterrupt = "[interrupt]";
constexpr std::string_view kOutside = "[outside]";

}  // namespace everflame::wakers

// The values of the label `activity`.
namespace everflame::activities {

constexpr std::string_view kApp = "app";
constexpr std::string_view kGc = "gc";
constexpr std::string_view kJit = "jit";
constexpr std::string_view kVm = "vm";

}  // namespace everflame::activities
