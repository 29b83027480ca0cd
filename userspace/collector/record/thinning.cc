#include "userspace/collector/record/thinning.h"

#include <absl/container/flat_hash_set.h>
#include <sys/syscall.h>

#include <algorithm>
#include <map>

namespace everflame {
namespace {

// Half of it is for labels, since many may be the only sample of their process.
constexpr size_t kBytesPerThinnedSample = 2 * sizeof(RawSample);

struct SampleToThin {
  RawSample sample;
  size_t wait_site = 0;  // Waits with the same one have the same state.
};
using SamplesToThin = std::vector<SampleToThin>;

size_t HeldBytesOf(const SamplesToThin& samples) {
  absl::flat_hash_set<const Stack*> seen = {nullptr};
  size_t bytes = samples.size() * kBytesPerThinnedSample;
  for (const auto& [sample, wait_site] : samples) {
    bytes += sample.key.labels.MemoryBytes() + sample.moments.size() * sizeof(RawMoment);
    const Stack* awaited = sample.waiter ? sample.waiter->key.user.get() : nullptr;
    for (const Stack* stack : {sample.key.user.get(), sample.key.kernel.get(), awaited}) {
      if (seen.insert(stack).second) bytes += stack->MemoryBytes();
    }
  }
  return bytes;
}

// The innermost user frames, if the state depends on them. They have no names yet, so the state
// itself cannot be known here.
std::span<const Frame> TellingFrames(const RawSample& sample) {
  const SampleKey& key = sample.key;
  const bool may_be_futex = key.syscall == SYS_futex || key.compat_syscall;
  const bool tell =
      key.pause.preempted || (sample.blocked_ns > 0 && (may_be_futex || key.pause.coincides));
  if (!tell || !key.user) return {};
  const std::span<const Frame> frames = key.user->frames;
  const RuntimeTypes& runtimes = sample.process->runtimes;
  const size_t count = runtimes.empty() ? RuntimeType::kNativeTellingFrames
                                        : runtimes[0]->CountTellingFrames(frames);
  return frames.first(std::min(frames.size(), count));
}

size_t WaitSiteOf(const RawSample& sample) {
  const SampleKey& key = sample.key;
  const std::span<const Frame> frames = TellingFrames(sample);
  return absl::HashOf(
      std::string_view(reinterpret_cast<const char*>(frames.data()), frames.size_bytes()),
      sample.blocked_ns > 0 && key.kernel ? key.kernel->hash : 0, key.pause.kind,
      key.pause.coincides, key.pause.preempted);
}

// Samples may stand for each other if they are of one thread and measure the same thing.
auto KindOf(const SampleToThin& item) {
  const RawSample& sample = item.sample;
  const SampleKey& key = sample.key;
  return std::tuple(key.image, sample.tid, sample.tid == 0 ? key.ThreadName() : "", key.syscall,
                    key.hint, key.user || key.kernel, sample.cpu_ns > 0, sample.amount_type,
                    sample.amount_part, item.wait_site);
}

int64_t WeightOf(const RawSample& sample) {
  if (sample.cpu_ns > 0) return sample.cpu_ns;
  return sample.amount + sample.blocked_ns + sample.runqueue_ns + sample.throttled_ns;
}

// Returns whether any pair was found.
bool JoinPairs(SamplesToThin& samples, std::mt19937& random) {
  std::ranges::sort(samples, {}, [](const SampleToThin& item) {
    return std::pair(KindOf(item), WeightOf(item.sample));
  });
  SamplesToThin joined;
  for (size_t i = 0; i < samples.size(); ++i) {
    SampleToThin& item = samples[i];
    if (i + 1 < samples.size() && KindOf(item) == KindOf(samples[i + 1])) {
      RawSample& first = item.sample;
      RawSample& second = samples[++i].sample;
      std::uniform_int_distribution<int64_t> point(0, WeightOf(first) + WeightOf(second));
      if (point(random) > WeightOf(first)) std::swap(first, second);
      first.AddAmountsOf(second);
    }
    joined.push_back(std::move(item));
  }
  samples.swap(joined);
  return samples.size() < joined.size();
}

void CutToWaitSite(RawSample& sample, StackInterner& stacks) {
  SampleKey& key = sample.key;
  const std::span<const Frame> frames = TellingFrames(sample);
  key.kernel = sample.blocked_ns > 0 && key.kernel
                   ? stacks.Intern(key.kernel->frames, WalkEnd::kRoot)
                   : nullptr;
  if (frames.empty() && !key.kernel) {
    key.user = nullptr;
  } else if (key.user) {
    const bool is_whole = frames.size() == key.user->frames.size();
    key.user = stacks.Intern(frames, is_whole ? key.user->end : WalkEnd::kDepthLimit);
  }
  key.labels = {};
  sample.waiter = nullptr;
  sample.stacks = 0;
}

size_t DropLightest(SamplesToThin& samples, size_t max_bytes) {
  const size_t count = samples.size();
  std::ranges::sort(samples, std::greater(),
                    [](const SampleToThin& item) { return item.sample.cpu_ns; });
  for (size_t bytes = HeldBytesOf(samples); bytes > max_bytes; bytes = HeldBytesOf(samples)) {
    samples.resize(samples.size() * max_bytes / bytes);
  }
  return count - samples.size();
}

size_t ThinSamples(SamplesToThin& samples, size_t max_bytes, std::mt19937& random) {
  const auto halve_until_it_fits = [&] {
    while (HeldBytesOf(samples) > max_bytes) {
      if (!JoinPairs(samples, random)) return false;
    }
    return true;
  };
  if (HeldBytesOf(samples) <= max_bytes) return 0;
  for (SampleToThin& item : samples) item.sample.moments = std::vector<RawMoment>();
  if (halve_until_it_fits()) return 0;
  StackInterner stacks;
  for (SampleToThin& item : samples) CutToWaitSite(item.sample, stacks);
  if (halve_until_it_fits()) return 0;
  // From here on, a thread's states are right only on average.
  for (SampleToThin& item : samples) item.wait_site = 0;
  if (halve_until_it_fits()) return 0;
  return DropLightest(samples, max_bytes);
}

}  // namespace

size_t Thin(RawBatch& raw, size_t max_bytes, std::mt19937& random) {
  // Among very many services, the busiest must keep something.
  constexpr size_t kLeastShareBytes = 8 * kBytesPerThinnedSample;
  std::map<std::string, SamplesToThin> by_service;
  for (RawSample& sample : std::exchange(raw.samples, {})) {
    const size_t wait_site = WaitSiteOf(sample);
    SamplesToThin& samples = by_service[sample.process->service];
    samples.push_back({std::move(sample), wait_site});
  }
  std::multimap<size_t, SamplesToThin> smallest_first;
  for (auto& [service, samples] : by_service) {
    const size_t bytes = HeldBytesOf(samples);
    smallest_first.emplace(bytes, std::move(samples));
  }

  // Each gets an equal share of what the smaller ones have left.
  SamplesToThin all;
  size_t dropped = 0;
  size_t room = max_bytes;
  for (size_t left = smallest_first.size(); auto& [bytes, samples] : smallest_first) {
    dropped += ThinSamples(samples, std::max(room / left--, kLeastShareBytes), random);
    room -= std::min(room, HeldBytesOf(samples));
    std::ranges::move(std::exchange(samples, {}), std::back_inserter(all));
  }
  dropped += ThinSamples(all, max_bytes, random);
  raw.bytes = HeldBytesOf(all);
  raw.samples.reserve(all.size());
  for (SampleToThin& item : all) raw.samples.push_back(std::move(item.sample));
  return dropped;
}

}  // namespace everflame
