#include "userspace/collector/session/load_shedder.h"

#include <spdlog/spdlog.h>

#include "userspace/base/clock.h"

namespace everflame {
namespace {

// Caches cost time to fill again, so under lasting pressure they are dropped only this often.
constexpr int64_t kReleaseIntervalNs = 5 * kSecond;

// The programs, and the maps other than the ring.
constexpr int64_t kKernelBytesPerSession = 1 << 20;
constexpr int64_t kKernelBytesPerThread = 640;

}  // namespace

bool LoadShedder::HungCallHasReturned() {
  const HungCalls before = std::exchange(hung_, CountHungCalls());
  if (hung_.abandoned != before.abandoned && before.abandoned == before.returned) {
    spdlog::warn(
        "reading a target's file or memory hangs, as on a dead FUSE or NFS mount; its frames lack "
        "names or callers until it answers");
  }
  return hung_.returned != before.returned;
}

void LoadShedder::Step(Sampler& sampler, BatchQueue& batches) {
  const int64_t now_ns = MonotonicNs();
  const Pressure before =
      std::exchange(pressure_, governor_ != nullptr ? governor_->Review() : Pressure::kNone);
  worst_in_batch_ = std::max(worst_in_batch_, pressure_);
  const int64_t interval_ns = pressure_ > before ? kReleaseIntervalNs / 10 : kReleaseIntervalNs;
  const bool sheds = pressure_ >= Pressure::kCaches && now_ns >= released_ns_ + interval_ns;
  // The caches remember what could not be read.
  if (HungCallHasReturned() || sheds) {
    sampler.ReleaseCaches(pressure_);
    batches.AskToReleaseCaches();
    released_ns_ = now_ns;
  }
  if (sheds) governor_->CountShed("caches");
  sampler.SetOverloaded(pressure_ >= Pressure::kRate ||
                        (is_continuous_ && batches.IsBehind(now_ns)));
  // A capture is about to end then, and its last sweep would take up every process.
  sampler.IgnoreNewThreads(pressure_ >= (is_capture_ ? Pressure::kRequests : Pressure::kSamples));
}

void LoadShedder::EndBatch(size_t threads) {
  const Pressure worst = std::exchange(worst_in_batch_, Pressure::kNone);
  if (worst >= Pressure::kRate) governor_->CountShed("rate");
  if (worst >= Pressure::kSamples) governor_->CountShed("samples");
  ChargeKernelBytes(kKernelBytesPerSession + kKernelBytesPerThread * static_cast<int64_t>(threads));
}

void LoadShedder::ChargeKernelBytes(int64_t bytes) {
  if (governor_ != nullptr) governor_->AddKernelBytes(bytes - std::exchange(kernel_bytes_, bytes));
}

}  // namespace everflame
