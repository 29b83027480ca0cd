#include "userspace/collector/record/generated_code.h"

#include "userspace/base/clock.h"

namespace everflame {

GeneratedCode::GeneratedCode(const thread_identity& who, const std::shared_ptr<ProcessRoot>& root,
                             ImageContext& context)
    : context_(context),
      memory_(context.perf_map_memory),
      unix_offset_ns_(UnixNs() - MonotonicNs()) {
  PerfMapLimits limits = context.perf_map_limits;
  // The map may have been written before the clock stepped forward.
  limits.not_before_unix_ns = static_cast<int64_t>(who.process_start_ns) +
                              std::min(unix_offset_ns_, context.start_unix_offset_ns);
  const std::string path = fmt::format("/tmp/perf-{}.map", who.inner_pid);
  std::shared_ptr<PerfMap> map;
  if (root) {
    root->KeepJailOpen();  // The map may be written as the process exits.
    map = std::make_shared<PerfMap>(std::shared_ptr<const RootDirectory>(root, &root->directory()),
                                    path, limits, context.binaries.descriptors());
  }
  unnamed_ = std::make_shared<UnnamedCode>(std::move(map));
}

void GeneratedCode::Finish() {
  Poll();
  if (unnamed_->map) unnamed_->map->StopKeepingOpen();
}

void GeneratedCode::Shrink() {
  constexpr size_t kSparedBytes = 128 << 10;
  PerfMap* map = unnamed_->map.get();
  if (map == nullptr) return;
  map->ShrinkTo(std::max(map->MemoryBytes() / 2, kSparedBytes));
  memory_.Set(map->MemoryBytes());
}

void GeneratedCode::Poll() {
  polled_in_batch_ = context_.batch;
  unix_offset_ns_ = UnixNs() - MonotonicNs();
  if (memory_.MustShrink()) {
    Shrink();
    ++context_.discarded["perf_maps_over_limit"];
  }
  PerfMap* map = unnamed_->map.get();
  if (map == nullptr) return;
  map->Poll();
  memory_.Set(map->MemoryBytes());
  context_.discarded["perf_map_bad_lines"] +=
      map->bad_lines() - std::exchange(counted_bad_lines_, map->bad_lines());
  context_.discarded["perf_map_entries_over_limit"] +=
      map->dropped_entries() - std::exchange(counted_dropped_entries_, map->dropped_entries());
}

Frame GeneratedCode::Name(uint64_t address, int64_t sample_ns) {
  context_.saw_short_lived_code = true;
  if (polled_in_batch_ != context_.batch) Poll();
  std::shared_ptr<const NamedCode> named =
      unnamed_->map ? unnamed_->map->Find(address, sample_ns + unix_offset_ns_) : nullptr;
  if (!named) return {.code = unnamed_.get(), .position = address};
  // The next lookup may read a line that replaces this one.
  return {.code = in_use_.emplace_back(std::move(named)).get()};
}

}  // namespace everflame
