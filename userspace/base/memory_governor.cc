#include "userspace/base/memory_governor.h"

#include <fcntl.h>
#include <malloc.h>
#include <spdlog/spdlog.h>

#include <array>

#include "userspace/base/descriptor.h"
#include "userspace/base/page.h"
#include "userspace/base/text.h"

namespace everflame {
namespace {

struct PressureStep {
  size_t from_percent;
  const char* consequence;
};
constexpr std::array<PressureStep, 5> kPressureSteps = {
    {{0, ""},
     {70, "dropping caches, and lines and inlined calls"},
     {80, "refusing captures and queries"},
     {86, "lowering the sampling rates"},
     {92, "ignoring new threads"}}};
constexpr size_t kRecoveryPercent = 4;  // A step ends this far below where it begins.

// Pressure that comes and goes is one event in the log.
constexpr int64_t kAllClearAfterNs = 10 * kSecond;

}  // namespace

MemoryGovernor::MemoryGovernor(size_t limit_bytes, std::function<size_t()> measure)
    : limit_bytes_(limit_bytes), measure_(std::move(measure)) {}

size_t MemoryGovernor::Threshold(Pressure step) const {
  return limit_bytes_ / 100 * kPressureSteps[static_cast<size_t>(step)].from_percent;
}

Pressure MemoryGovernor::StepAt(size_t used_bytes) const {
  auto step = Pressure::kSamples;
  while (used_bytes < Threshold(step)) step = static_cast<Pressure>(static_cast<int>(step) - 1);
  return step;
}

Pressure MemoryGovernor::Review() {
  const int64_t now_ns = MonotonicNs();
  const std::lock_guard lock(mutex_);
  if (!reviews_.TryTake(now_ns)) return pressure_;
  size_t used_bytes = UsedBytes();
  // Nothing need be given up for memory that only the allocator holds.
  if (StepAt(used_bytes) > pressure_ || (pressure_ != Pressure::kNone && trims_.HasToken(now_ns))) {
    malloc_trim(0);
    trims_.Refill();  // One that could not wait leaves no debt.
    trims_.Take(now_ns);
    used_bytes = UsedBytes();
  }
  pressure_ = std::clamp(pressure_, StepAt(used_bytes),
                         StepAt(used_bytes + limit_bytes_ / 100 * kRecoveryPercent));

  if (pressure_ != Pressure::kNone) announced_until_ns_ = now_ns + kAllClearAfterNs;
  if (pressure_ > announced_) {
    announced_ = pressure_;
    spdlog::warn("{} of {} MiB of memory are in use: {}; a higher --memory-limit avoids this",
                 used_bytes >> 20, limit_bytes_ >> 20,
                 kPressureSteps[static_cast<size_t>(pressure_)].consequence);
  } else if (announced_ != Pressure::kNone && now_ns > announced_until_ns_) {
    announced_ = Pressure::kNone;
    spdlog::info("memory is no longer short: {} of {} MiB", used_bytes >> 20, limit_bytes_ >> 20);
  }
  return pressure_;
}

size_t MemoryGovernor::RoomBefore(Pressure step) const {
  return Threshold(step) - std::min(Threshold(step), UsedBytes());
}

absl::Status MemoryGovernor::Admit(std::string_view what, size_t bytes) {
  const auto fits = [&] {
    return RoomBefore(Pressure::kRequests) > 0 && RoomBefore(Pressure::kRate) >= bytes;
  };
  if (fits()) return absl::OkStatus();
  malloc_trim(0);
  if (fits()) return absl::OkStatus();
  CountShed(what);
  return absl::ResourceExhaustedError(fmt::format(
      "the agent is short of memory ({} of {} MiB are in use); try again later, delete old "
      "captures, or raise --memory-limit",
      UsedBytes() >> 20, limit_bytes_ >> 20));
}

MemoryGovernor::Reservation MemoryGovernor::Reserve(size_t bytes) {
  std::unique_lock lock(mutex_);
  released_.wait(lock, [&] {
    return reserved_bytes_ == 0 || reserved_bytes_ + bytes <= RoomBefore(Pressure::kRequests);
  });
  reserved_bytes_ += bytes;
  lock.unlock();
  return {this, [bytes](MemoryGovernor* self) {
            const std::lock_guard ending(self->mutex_);
            self->reserved_bytes_ -= bytes;
            self->released_.notify_all();
          }};
}

void MemoryGovernor::CountShed(std::string_view what) {
  const std::lock_guard lock(mutex_);
  ++sheds_.at(what);
}

MemoryGovernor::Sheds MemoryGovernor::sheds() const {
  const std::lock_guard lock(mutex_);
  return sheds_;
}

size_t ResidentBytes() {
  // Kept open, so that it also works when descriptors have run out.
  static const Descriptor statm(open("/proc/self/statm", O_RDONLY | O_CLOEXEC));
  std::array<char, 128> text{};
  if (pread(statm.get(), text.data(), text.size() - 1, 0) <= 0) return 0;
  std::string_view fields = text.data();
  TakeWord(fields);
  return ParseInteger<size_t>(TakeWord(fields)).value_or(0) * PageBytes();
}

}  // namespace everflame
