#include "userspace/collector/thinning.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>

namespace everflame {
namespace {

// Half of it is for labels, since many may be the only sample of their process.
constexpr size_t kBytesPerThinnedSample = 2 * sizeof(RawSample);

size_t HeldBytesOf(const std::vector<RawSample>& samples) {
  absl::flat_hash_set<const Stack*> seen = {nullptr};
  size_t bytes = samples.size() * kBytesPerThinnedSample;
  for (const RawSample& sample : samples) {
    for (const Stack* stack : {sample.situation.user.get(), sample.situation.kernel.get()}) {
      if (seen.insert(stack).second) bytes += stack->MemoryBytes();
    }
  }
  return bytes;
}

// Samples may stand for each other if they are of one thread and measure the same thing.
auto KindOf(const RawSample& sample) {
  const Situation& situation = sample.situation;
  return std::tuple(situation.image, sample.tid, sample.tid == 0 ? situation.ThreadName() : "",
                    situation.syscall, situation.hint, situation.user || situation.kernel,
                    sample.cpu_ns > 0, sample.allocated_bytes > 0);
}

int64_t WeightOf(const RawSample& sample) {
  if (sample.cpu_ns > 0) return sample.cpu_ns;
  return sample.allocated_bytes + sample.blocked_ns + sample.runqueue_ns;
}

// Returns whether any pair was found.
bool JoinPairs(std::vector<RawSample>& samples, std::mt19937& random) {
  std::ranges::sort(samples, {}, [](const RawSample& sample) {
    return std::pair(KindOf(sample), WeightOf(sample));
  });
  std::vector<RawSample> joined;
  for (size_t i = 0; i < samples.size(); ++i) {
    if (i + 1 == samples.size() || KindOf(samples[i]) != KindOf(samples[i + 1])) {
      joined.push_back(std::move(samples[i]));
      continue;
    }
    RawSample& first = samples[i];
    RawSample& second = samples[++i];
    std::uniform_int_distribution<int64_t> point(0, WeightOf(first) + WeightOf(second));
    if (point(random) > WeightOf(first)) std::swap(first, second);
    first.AddAmountsOf(second);
    joined.push_back(std::move(first));
  }
  samples.swap(joined);
  return samples.size() < joined.size();
}

}  // namespace

size_t Thin(RawProfile& raw, size_t max_bytes, std::mt19937& random) {
  std::vector<RawSample>& samples = raw.samples;
  const auto halve_until_it_fits = [&] {
    do {
      raw.bytes = HeldBytesOf(samples);
    } while (raw.bytes > max_bytes && JoinPairs(samples, random));
    return raw.bytes <= max_bytes;
  };
  if (halve_until_it_fits()) return 0;
  for (RawSample& sample : samples) {
    sample.situation.user = sample.situation.kernel = nullptr;
    sample.situation.pause = {};
    sample.allocated_class = nullptr;
    sample.stacks = 0;
  }
  if (halve_until_it_fits()) return 0;
  const size_t excess = samples.size() - max_bytes / kBytesPerThinnedSample;
  std::ranges::sort(samples, std::greater(), &RawSample::cpu_ns);
  samples.resize(samples.size() - excess);
  samples.shrink_to_fit();
  raw.bytes = HeldBytesOf(samples);
  return excess;
}

}  // namespace everflame
