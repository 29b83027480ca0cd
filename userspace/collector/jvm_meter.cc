#include "userspace/collector/jvm_meter.h"

#include <algorithm>
#include <utility>

#include "userspace/base/clock.h"

namespace everflame {

void JvmMeter::Growth::Update(std::optional<int64_t> total, bool from_zero) {
  if (!total) return;
  if (!latest && !from_zero) taken = *total;
  latest = std::max(latest, total);
}

std::optional<int64_t> JvmMeter::Growth::Take() {
  if (!latest) return std::nullopt;
  return *latest - std::exchange(taken, *latest);
}

JvmMeter::JvmMeter(hotspot::Jvm& jvm, bool is_new)
    : is_new_(is_new),
      counters_(jvm.counters()),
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
    const bool was_starting = counters_.IsStarting();
    main_name_ = counters_.ReadMainName();
    is_starting_ = was_starting && main_name_.empty();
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

JvmUsage JvmMeter::TakeUsage() {
  PollCounters();
  return {.gc_pauses_ns = TakeEvenPauses(),
          .safepoints = safepoints_.Take(),
          .safepoint_ns = safepoint_ns_.Take(),
          .jit_ns = jit_ns_.Take(),
          .allocated_bytes = allocated_bytes_.Take(),
          .heap_used_bytes = latest_.heap_used_bytes,
          .heap_committed_bytes = latest_.heap_committed_bytes};
}

}  // namespace everflame
