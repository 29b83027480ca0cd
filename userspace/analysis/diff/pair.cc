#include "userspace/analysis/diff/pair.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <ranges>
#include <utility>

#include "userspace/profile/names.h"

namespace everflame {

std::vector<CallPath> PartsOfStacks(const PairedStacks& pair) {
  std::vector<CallPath> all(pair.stacks.size());
  std::vector<size_t> last_stack(pair.functions.size(), SIZE_MAX);
  for (size_t i = 0; i < all.size(); ++i) {
    const CallPath& path = pair.stacks[i].path;
    all[i].push_back(OwnPart(path.back()));
    for (const uint32_t function : std::views::reverse(path)) {
      if (std::exchange(last_stack[function], i) != i) all[i].push_back(WholePart(function));
    }
    std::ranges::reverse(all[i]);
  }
  return all;
}

void JoinStacks(PairedStacks& pair, absl::FunctionRef<bool(uint32_t, uint32_t)> skip) {
  absl::flat_hash_map<CallPath, size_t> places;
  std::vector<PairedStacks::Stack> joined;
  for (const auto& [path, amounts] : pair.stacks) {
    CallPath kept;
    for (const uint32_t function : path) {
      if (kept.empty() || !skip(kept.back(), function)) kept.push_back(function);
    }
    const auto [place, is_new] = places.try_emplace(kept, joined.size());
    if (is_new) joined.push_back({std::move(kept)});
    joined[place->second].amounts += amounts;
  }
  pair.stacks = std::move(joined);
}

std::vector<Diff::Amounts> SumParts(const PairedStacks& pair) {
  std::vector<Diff::Amounts> sums(2 * pair.functions.size());
  const std::vector<CallPath> parts = PartsOfStacks(pair);
  for (size_t i = 0; i < parts.size(); ++i) {
    for (const uint32_t part : parts[i]) sums[part] += pair.stacks[i].amounts;
  }
  return sums;
}

Diff::Amounts ShareWithStacks(const PairedStacks& pair) {
  Diff::Amounts total;
  Diff::Amounts seen;
  for (const auto& [path, amounts] : pair.stacks) {
    total += amounts;
    if (pair.functions[path.back()].name != names::kNoStackFrame) seen += amounts;
  }
  return {total.before > 0 ? seen.before / total.before : 1,
          total.after > 0 ? seen.after / total.after : 1};
}

double FindCommonFactor(const PairedStacks& pair, const NoiseModel& noise) {
  constexpr double kLeastSamples = 20;
  constexpr size_t kLeastFunctions = 3;
  std::vector<Diff::Amounts> own(pair.functions.size());
  Diff::Amounts total;
  for (const auto& [path, amounts] : pair.stacks) {
    if (pair.functions[path.back()].name == names::kNoStackFrame) continue;
    own[path.back()] += amounts;
    total += amounts;
  }
  std::erase_if(own, [&](Diff::Amounts each) {
    return std::min(each.before, each.after) < kLeastSamples * noise.coarse;
  });
  if (own.size() < kLeastFunctions) return 1;
  std::ranges::sort(own, {}, [](Diff::Amounts each) { return each.after / each.before; });
  const Diff::Amounts middle = own[own.size() / 2];
  const double median = middle.after / middle.before;

  Diff::Amounts alike;
  size_t count = 0;
  for (const Diff::Amounts each : own) {
    if (!noise.Differ(median * each.before, each.after)) {
      alike += each;
      ++count;
    } else if (!noise.Differ(each.before, each.after)) {
      return 1;  // It kept its time, so the others changed for reasons of their own.
    }
  }
  const bool is_common =
      count >= kLeastFunctions && 2 * count > own.size() && 2 * alike.before > total.before;
  return is_common && noise.Differ(alike.before, alike.after) ? alike.after / alike.before : 1;
}

}  // namespace everflame
