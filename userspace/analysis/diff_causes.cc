#include "userspace/analysis/diff_causes.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <cmath>
#include <ranges>
#include <utility>

#include "userspace/base/text.h"
#include "userspace/profile/names.h"

namespace everflame {
namespace {

using DiffAmounts = Diff::Amounts;

DiffAmounts Without(DiffAmounts whole, DiffAmounts part) {
  return {std::max(0.0, whole.before - part.before), std::max(0.0, whole.after - part.after)};
}

// The parts that a stack counts in, root first. A function that recurs is at its innermost place.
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

// Of two functions that tell the same story, the reader can change the one that is nearer.
int Nearness(const LinedUpStacks::Function& function) {
  if (function.mapping.starts_with("[kernel")) return 0;
  const std::string_view file = BaseName(function.mapping);
  for (const char* system : {"libc.so", "libc-", "libpthread", "ld-", "[vdso"}) {
    if (file.starts_with(system)) return 1;
  }
  return 2;
}

// Takes the part in which the change is most concentrated, sets its stacks aside, and repeats.
// That is never a mere caller: its unchanged callees add variance but no change.
class CauseFinder {
 public:
  CauseFinder(const PairedStacks& pair, const NoiseModel& noise, double common_factor)
      : pair_(pair),
        noise_(noise),
        factor_(common_factor),
        parts_(PartsOfStacks(pair)),
        sums_(2 * pair.functions.size()),
        stacks_by_part_(sums_.size()) {
    for (uint32_t stack = 0; stack < parts_.size(); ++stack) {
      for (const uint32_t part : parts_[stack]) {
        sums_[part] += pair.stacks[stack].amounts;
        stacks_by_part_[part].push_back(stack);
      }
    }
  }

  std::optional<Diff::Change> TakeNext() {
    uint32_t part = 0;
    double best = 0;
    for (uint32_t each = 0; each < sums_.size(); ++each) {
      if (const double score = Score(sums_[each]); score > best && CanBeCause(each)) {
        best = score;
        part = each;
      }
    }
    if (best == 0) return std::nullopt;
    constexpr int kMaxSteps = 16;
    part = PreferredEquivalent(part);
    for (int step = 0; step < kMaxSteps; ++step) {
      const std::optional<uint32_t> callee = CalleeThatStandsOut(part);
      if (!callee || !CanBeCause(*callee)) break;
      part = PreferredEquivalent(*callee);
    }
    Diff::Change change{.function = pair_.functions[FunctionOfPart(part)].name,
                        .own = part == OwnPart(FunctionOfPart(part)),
                        .amounts = sums_[part],
                        .stack = MainCallers(part)};
    SetAside(part);
    return change;
  }

 private:
  static constexpr double kMost = 0.75;

  double Excess(DiffAmounts amounts) const { return amounts.after - factor_ * amounts.before; }

  bool Changed(DiffAmounts amounts) const {
    return Excess(amounts) * amounts.change() > 0 && noise_.Differ(amounts.before, amounts.after) &&
           noise_.Differ(factor_ * amounts.before, amounts.after);
  }

  // Squared standard deviations; 0 within noise.
  double Score(DiffAmounts amounts) const {
    if (!Changed(amounts)) return 0;
    return std::pow(Excess(amounts), 2) / noise_.Variance(factor_ * amounts.before, amounts.after);
  }

  // How many stacks are cut or missing depends on the recording, not on the program.
  bool CanBeCause(uint32_t part) const {
    const uint32_t function = FunctionOfPart(part);
    const std::string& name = pair_.functions[function].name;
    return name != names::kNoStackFrame &&
           (part == OwnPart(function) || name != names::kTruncatedFrame);
  }

  // Wrappers share their stacks with what they call, and chance decides which scores higher.
  uint32_t PreferredEquivalent(uint32_t part) const {
    struct Overlap {
      DiffAmounts amounts;
      double depth = 0;  // Relative to `part`, summed by amount.
    };
    absl::flat_hash_map<uint32_t, Overlap> overlaps;
    for (const uint32_t stack : stacks_by_part_[part]) {
      const CallPath& path = parts_[stack];
      const DiffAmounts amounts = pair_.stacks[stack].amounts;
      auto depth = static_cast<double>(path.begin() - std::ranges::find(path, part));
      for (const uint32_t other : path) {
        Overlap& overlap = overlaps[other];
        overlap.amounts += amounts;
        overlap.depth += depth++ * (amounts.before + amounts.after);
      }
    }
    const DiffAmounts whole = sums_[part];
    std::tuple<int, double, uint32_t> best{-1, 0, part};
    for (const auto& [other, overlap] : overlaps) {
      if (Excess(overlap.amounts) / Excess(whole) < kMost || !CanBeCause(other) ||
          Score(sums_[other]) < kMost * Score(whole) || Changed(Without(whole, overlap.amounts)) ||
          Excess(sums_[other]) * Excess(whole) < 0) {
        continue;
      }
      // A caller takes the place of a system's function only if it does little else.
      const DiffAmounts rest = Without(sums_[other], overlap.amounts);
      if (overlap.depth < 0 && rest.before + rest.after > (whole.before + whole.after) / 10)
        continue;
      const double depth = overlap.depth / (overlap.amounts.before + overlap.amounts.after);
      best = std::max(best, {Nearness(pair_.functions[FunctionOfPart(other)]), depth, other});
    }
    return std::get<2>(best);
  }

  // Separate causes can make their common caller score highest. Then a few of its callees hold
  // the change, and the others have not kept pace.
  std::optional<uint32_t> CalleeThatStandsOut(uint32_t part) const {
    constexpr size_t kFew = 3;
    absl::flat_hash_map<uint32_t, DiffAmounts> by_callee;
    for (const uint32_t stack : stacks_by_part_[part]) {
      const auto callee = std::ranges::find(parts_[stack], part) + 1;
      if (callee == parts_[stack].end()) return std::nullopt;
      by_callee[*callee] += pair_.stacks[stack].amounts;
    }
    const DiffAmounts whole = sums_[part];
    std::vector<std::pair<double, uint32_t>> ranked;
    for (const auto& [callee, amounts] : by_callee) {
      if (Changed(amounts)) ranked.emplace_back(Excess(amounts) / Excess(whole), callee);
    }
    std::ranges::sort(ranked, std::greater());
    DiffAmounts few;
    for (size_t i = 0; i < std::min(ranked.size(), kFew) && ranked[i].first > 0; ++i) {
      few += by_callee[ranked[i].second];
      const DiffAmounts rest = Without(whole, few);
      if (Excess(few) / Excess(whole) < kMost || !OutPaces(few, rest)) continue;
      // A callee that is unchanged for its other callers is not where the change begins.
      const uint32_t callee = ranked[0].second;
      if (Score(sums_[callee]) >= kMost * Score(by_callee[callee])) return callee;
    }
    return std::nullopt;
  }

  // Whether the two changed by different factors.
  bool OutPaces(DiffAmounts some, DiffAmounts rest) const {
    if (some.before < some.after) {
      return noise_.Differ(rest.before, rest.after * some.before / some.after);
    }
    return noise_.Differ(rest.before * some.after / some.before, rest.after);
  }

  // From the function outwards, the caller that brought most of the change.
  std::vector<std::string> MainCallers(uint32_t part) const {
    const uint32_t function = FunctionOfPart(part);
    const double sign = Excess(sums_[part]) > 0 ? 1 : -1;
    std::vector<std::pair<uint32_t, size_t>> places;  // A stack, and the frames left above.
    for (const uint32_t stack : stacks_by_part_[part]) {
      const CallPath& path = pair_.stacks[stack].path;
      places.emplace_back(stack, std::ranges::find(path, function) - path.begin());
    }
    constexpr uint32_t kRoot = UINT32_MAX;
    const auto caller_at = [&](const auto& place) {
      return place.second == 0 ? kRoot : pair_.stacks[place.first].path[place.second - 1];
    };
    std::vector<std::string> callers;
    for (uint32_t current = function; current != kRoot;) {
      callers.push_back(pair_.functions[current].name);
      absl::flat_hash_map<uint32_t, double> brought;
      for (const auto& place : places) {
        brought[caller_at(place)] += sign * Excess(pair_.stacks[place.first].amounts);
      }
      std::pair<double, uint32_t> most{-INFINITY, kRoot};
      for (const auto& [caller, excess] : brought) most = std::max(most, {excess, caller});
      current = most.second;
      std::erase_if(places, [&](const auto& place) { return caller_at(place) != current; });
      for (auto& place : places) --place.second;
    }
    std::ranges::reverse(callers);
    return callers;
  }

  void SetAside(uint32_t part) {
    std::vector<bool> taken(parts_.size());
    std::vector<bool> touched(sums_.size());
    for (const uint32_t stack : stacks_by_part_[part]) {
      taken[stack] = true;
      for (const uint32_t other : parts_[stack]) touched[other] = true;
    }
    // Summed anew, so that rounding leaves no trace of what was taken.
    for (uint32_t other = 0; other < sums_.size(); ++other) {
      if (!touched[other]) continue;
      std::erase_if(stacks_by_part_[other], [&](uint32_t stack) { return taken[stack]; });
      sums_[other] = {};
      for (const uint32_t stack : stacks_by_part_[other]) {
        sums_[other] += pair_.stacks[stack].amounts;
      }
    }
  }

  const PairedStacks& pair_;
  const NoiseModel noise_;
  const double factor_;
  const std::vector<CallPath> parts_;  // By stack.
  // By part, of the stacks that are not yet explained.
  std::vector<DiffAmounts> sums_;
  std::vector<std::vector<uint32_t>> stacks_by_part_;
};

}  // namespace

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
  std::vector<DiffAmounts> sums(2 * pair.functions.size());
  const std::vector<CallPath> parts = PartsOfStacks(pair);
  for (size_t i = 0; i < parts.size(); ++i) {
    for (const uint32_t part : parts[i]) sums[part] += pair.stacks[i].amounts;
  }
  return sums;
}

Diff::Amounts ShareWithStacks(const PairedStacks& pair) {
  DiffAmounts total;
  DiffAmounts seen;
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
  std::vector<DiffAmounts> own(pair.functions.size());
  DiffAmounts total;
  for (const auto& [path, amounts] : pair.stacks) {
    if (pair.functions[path.back()].name == names::kNoStackFrame) continue;
    own[path.back()] += amounts;
    total += amounts;
  }
  std::erase_if(own, [&](DiffAmounts each) {
    return std::min(each.before, each.after) < kLeastSamples * noise.coarse;
  });
  if (own.size() < kLeastFunctions) return 1;
  std::ranges::sort(own, {}, [](DiffAmounts each) { return each.after / each.before; });
  const DiffAmounts middle = own[own.size() / 2];
  const double median = middle.after / middle.before;

  DiffAmounts alike;
  size_t count = 0;
  for (const DiffAmounts each : own) {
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

std::vector<Diff::Change> FindCauses(const PairedStacks& pair, const NoiseModel& noise,
                                     double common_factor, size_t limit) {
  CauseFinder finder(pair, noise, common_factor);
  std::vector<Diff::Change> changes;
  while (changes.size() < limit) {
    std::optional<Diff::Change> change = finder.TakeNext();
    if (!change) break;
    changes.push_back(*std::move(change));
  }
  return changes;
}

}  // namespace everflame
