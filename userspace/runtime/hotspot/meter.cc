#include "userspace/runtime/hotspot/meter.h"

#include <algorithm>
#include <utility>

#include "userspace/base/clock.h"

namespace everflame::hotspot {
namespace {

using enum RuntimeMetric::Kind;

constexpr double kPauseBounds[] = {0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1,
                                   0.25,  0.5,    1.0,   2.5,  5.0,   10.0};

constexpr RuntimeMetric kSafepoints{"everflame_jvm_safepoints_total",
                                    "Times that all Java threads were stopped.", kCounter};
constexpr RuntimeMetric kSafepointTime{"everflame_jvm_safepoint_seconds_total",
                                       "Time that all Java threads were stopped.", kCounter,
                                       kSecond};
constexpr RuntimeMetric kJitTime{"everflame_jvm_jit_seconds_total", "Time that compilations took.",
                                 kCounter, kSecond};
constexpr RuntimeMetric kAllocated{"everflame_jvm_allocated_bytes_total",
                                   "Bytes allocated on the Java heap.", kCounter};
constexpr RuntimeMetric kHeapUsed{"everflame_jvm_heap_used_bytes", "Java heap in use.", kGauge};
constexpr RuntimeMetric kHeapCommitted{"everflame_jvm_heap_committed_bytes",
                                       "Java heap that is backed by memory.", kGauge};
constexpr RuntimeMetric kGcPauses{"everflame_jvm_gc_pause_seconds",
                                  "Pauses for garbage collection.", kHistogram, kSecond,
                                  kPauseBounds};

}  // namespace

void JvmMeter::Growth::Update(std::optional<int64_t> total, bool from_zero) {
  if (!total) return;
  if (!latest && !from_zero) taken = *total;
  latest = std::max(latest, total);
}

std::optional<int64_t> JvmMeter::Growth::Take() {
  if (!latest) return std::nullopt;
  return *latest - std::exchange(taken, *latest);
}

JvmMeter::JvmMeter(Jvm& jvm, bool is_new)
    : is_new_(is_new),
      counters_(jvm.counters()),
      probed_pauses_(jvm.pauses()),
      allocations_(jvm.vm()),
      poll_interval_ns_(10 * kMillisecond) {}

bool JvmMeter::PollIfDue(int64_t now_ns, int64_t age_ns) {
  if (now_ns < next_poll_ns_) return false;
  // What the JVM does after the last reading is lost when it exits. That stays a small part.
  poll_interval_ns_ =
      std::min(poll_interval_ns_ * 3 / 2, std::clamp(age_ns / 40, kSecond / 2, 2 * kSecond));
  next_poll_ns_ = now_ns + poll_interval_ns_;
  PollCounters();
  return true;
}

bool JvmMeter::PollThreads(int64_t now_ns) {
  const bool saw_all = allocations_.Read();
  if (saw_all) allocated_bytes_.Update(allocations_.total_bytes(), is_new_);
  const int64_t tens_of_threads = std::max<int64_t>(1, std::ssize(threads()) / 10);
  next_thread_poll_ns_ = now_ns + poll_interval_ns_ * tens_of_threads;
  return saw_all;
}

void JvmMeter::PollCounters() {
  if (main_name_.empty()) {
    // A JVM can say that it has started a moment before its main class is there to be read.
    constexpr int64_t kNameComesWithinNs = kSecond;
    const int64_t now_ns = MonotonicNs();
    name_due_ns_ =
        counters_.IsStarting() ? INT64_MAX : std::min(name_due_ns_, now_ns + kNameComesWithinNs);
    main_name_ = counters_.ReadMainName();
    is_starting_ = main_name_.empty() && now_ns < name_due_ns_;
  }
  latest_ = counters_.Read();
  pauses_.Update(latest_.gc_pauses, is_new_);
  pause_ns_.Update(latest_.gc_pause_ns, is_new_);
  safepoints_.Update(latest_.safepoints, is_new_);
  safepoint_ns_.Update(latest_.safepoint_ns, is_new_);
  jit_ns_.Update(latest_.jit_ns, is_new_);
}

// The counters give only the number of pauses and their sum.
std::optional<std::vector<int64_t>> JvmMeter::TakeEvenPauses() {
  constexpr int64_t kMaxPauses = 8192;
  if (!pauses_.latest || !pause_ns_.latest) return std::nullopt;
  // A pause is counted as it begins and timed as it ends, so either may have to wait for the other.
  if (pauses_.latest == pauses_.taken || pause_ns_.latest == pause_ns_.taken) {
    return std::vector<int64_t>();
  }
  const int64_t count = std::min(pauses_.Take().value_or(1), kMaxPauses);
  return std::vector<int64_t>(count, pause_ns_.Take().value_or(0) / count);
}

void JvmMeter::TakeReadings(std::vector<MetricReading>& readings) {
  PollCounters();
  const auto add = [&](const RuntimeMetric& metric, std::optional<int64_t> value) {
    if (value) readings.push_back({&metric, {*value}});
  };
  add(kSafepoints, safepoints_.Take());
  add(kSafepointTime, safepoint_ns_.Take());
  add(kJitTime, jit_ns_.Take());
  add(kAllocated, allocated_bytes_.Take());
  add(kHeapUsed, latest_.heap_used_bytes);
  add(kHeapCommitted, latest_.heap_committed_bytes);
  std::optional<std::vector<int64_t>> pauses_ns = TakeEvenPauses();
  // The probes end with the main thread, and by then have seen more than the last reading has.
  std::vector<int64_t> probed_ns = probed_pauses_.TakeCollections();
  if (probed_pauses_.observed() ||
      (!probed_ns.empty() && probed_ns.size() >= (pauses_ns ? pauses_ns->size() : 0))) {
    pauses_ns = std::move(probed_ns);
  }
  if (pauses_ns) readings.push_back({&kGcPauses, *std::move(pauses_ns)});
}

}  // namespace everflame::hotspot
