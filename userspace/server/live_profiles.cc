#include "userspace/server/live_profiles.h"

namespace everflame {

absl::StatusOr<Profile> LiveProfiles::Collect(int64_t duration_ns, const Selector& selector,
                                              const std::function<uint64_t()>& request_cut) {
  std::unique_lock lock(mutex_);
  if (closed_) return absl::UnavailableError("the agent is stopping");
  if (readers_.size() >= kMaxReaders) {
    return absl::ResourceExhaustedError(
        fmt::format("{} profiles are being collected already; try again later", kMaxReaders));
  }
  const auto reader = readers_.emplace(readers_.end());
  reader->selector = &selector;
  const auto end = std::chrono::steady_clock::now() + std::chrono::nanoseconds(duration_ns);
  reader->first_cut = request_cut();
  // One slice must not serve both cuts.
  changed_.wait(lock, [&] { return closed_ || reader->started; });
  if (!changed_.wait_until(lock, end, [&] { return closed_; })) {
    reader->last_cut = request_cut();
    changed_.wait(lock, [&] { return closed_ || reader->finished; });
  }
  Profile profile = std::move(reader->merger).Build();
  readers_.erase(reader);
  if (profile.types.empty())
    return absl::UnavailableError("the agent took no profile in that time");
  return profile;
}

void LiveProfiles::Add(const Slice& slice) {
  const std::lock_guard lock(mutex_);
  for (Reader& reader : readers_) {
    // The slice that ends at the first cut lies before the request.
    if (!reader.started || reader.finished) {
      reader.started = slice.last_cut >= reader.first_cut;
      continue;
    }
    reader.merger.Add(*slice.profile, *reader.selector).IgnoreError();  // All have the same types.
    reader.finished = slice.last_cut >= reader.last_cut;
  }
  changed_.notify_all();
}

void LiveProfiles::Close() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
  changed_.notify_all();
}

}  // namespace everflame
