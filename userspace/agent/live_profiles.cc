#include "userspace/agent/live_profiles.h"

#include "userspace/base/clock.h"

namespace everflame {

absl::StatusOr<Profile> LiveProfiles::Collect(int64_t duration_ns, const Selector& selector,
                                              const std::function<uint64_t()>& request_cut,
                                              const std::function<bool()>& client_gone) {
  std::unique_lock lock(mutex_);
  if (closed_) return absl::UnavailableError("the agent is stopping");
  if (readers_.size() >= kMaxReaders) {
    return absl::ResourceExhaustedError(
        fmt::format("{} profiles are being collected already; try again later", kMaxReaders));
  }
  if (governor_ != nullptr) RETURN_IF_ERROR(governor_->Admit("queries", 0));
  const auto reader = readers_.emplace(readers_.end());
  reader->selector = &selector;
  bool abandoned = false;
  const auto await = [&](const bool& event, int64_t deadline_ns) {
    constexpr int64_t kLookForClientNs = 100 * kMillisecond;
    while (!event && !closed_ && !abandoned && MonotonicNs() < deadline_ns) {
      const int64_t nap_ns = std::min(kLookForClientNs, deadline_ns - MonotonicNs());
      changed_.wait_for(lock, std::chrono::nanoseconds(nap_ns));
      abandoned = !closed_ && client_gone();
    }
  };
  const int64_t end_ns = MonotonicNs() + duration_ns;
  reader->first_cut = request_cut();
  await(reader->started, INT64_MAX);  // One batch must not serve both cuts.
  await(reader->finished, end_ns);
  if (!reader->finished && !closed_ && !abandoned) {
    reader->last_cut = request_cut();
    await(reader->finished, INT64_MAX);
  }
  Profile profile = std::move(reader->merger).Build();
  if (!reader->why_early.empty()) profile.comments.push_back(reader->why_early);
  readers_.erase(reader);
  if (abandoned) return absl::CancelledError("the client stopped waiting");
  if (profile.types.empty())
    return absl::UnavailableError("the agent took no profile in that time");
  return profile;
}

std::string LiveProfiles::WhyEndEarly(const Profile& sum) {
  const size_t bytes = HeldBytes(sum);
  if (bytes > max_bytes_) {
    return fmt::format(
        "The profile ends early, at its limit of {} MiB. A selector makes it smaller.",
        max_bytes_ >> 20);
  }
  if (governor_ == nullptr) return "";
  const absl::Status room = governor_->Admit("queries", 2 * bytes);  // To render it.
  return room.ok() ? "" : "The profile ends early: " + Message(room);
}

void LiveProfiles::Add(const ProfileBatch& batch) {
  const std::lock_guard lock(mutex_);
  for (Reader& reader : readers_) {
    // The batch that ends at the first cut lies before the request.
    if (!reader.started || reader.finished) {
      reader.started = batch.last_cut >= reader.first_cut;
      continue;
    }
    reader.merger.Add(*batch.profile, *reader.selector).IgnoreError();  // All have the same types.
    const bool is_last = batch.last_cut >= reader.last_cut;
    if (!is_last) reader.why_early = WhyEndEarly(reader.merger.partial_sum());
    reader.finished = is_last || !reader.why_early.empty();
  }
  changed_.notify_all();
}

void LiveProfiles::Close() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
  changed_.notify_all();
}

}  // namespace everflame
