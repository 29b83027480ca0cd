#include "userspace/analysis/diff/causes.h"

#include <absl/container/flat_hash_map.h>
#include <re2/re2.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "userspace/profile/names.h"
#include "userspace/profile/view/source_lines.h"

namespace everflame {
namespace {

using DiffAmounts = Diff::Amounts;

double Size(DiffAmounts amounts) { return amounts.before + amounts.after; }

DiffAmounts Without(DiffAmounts whole, DiffAmounts part) {
  return {std::max(0.0, whole.before - part.before), std::max(0.0, whole.after - part.after)};
}

// Of two functions that tell the same story, the reader can change the one that is nearer.
int Nearness(const LinedUpStacks::Function& function) {
  return function.owner == Owner::kKernel ? 0 : function.owner == Owner::kLibrary ? 1 : 2;
}

// C++ calls these where the source shows no call, and often writes them too.
bool IsSpecialMember(std::string_view name) {
  static const RE2 kMember(R"((\w+)(?:<.*>)?::~?(\w+|operator=)(?:\(.*)?$)");
  std::string type;
  std::string member;
  return RE2::PartialMatch({name.data(), name.size()}, kMember, &type, &member) &&
         (type == member || member == "operator=");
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
    for (uint32_t function = 0; function < pair.functions.size(); ++function) {
      const Owner owner = pair.functions[function].owner;
      const bool mostly_calls =
          Size(sums_[OwnPart(function)]) < Size(sums_[WholePart(function)]) / 2;
      serves_caller_.push_back(
          owner == Owner::kLibrary || owner == Owner::kKernel ||
          (mostly_calls && IsSpecialMember(WithoutLine(pair.functions[function].name))));
    }
  }

  // Its function is empty if time only moved from one call of the program's to another.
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
    const uint32_t function = FunctionOfPart(part);
    if (std::optional<Diff::Change> change = TakeForCaller(part)) return change;
    Diff::Change change = Take(function, Stacks(stacks_by_part_[part]));
    change.own = part == OwnPart(function);
    return change;
  }

  bool Changed(DiffAmounts amounts) const {
    return Excess(amounts) * amounts.change() > 0 && noise_.Differ(amounts.before, amounts.after) &&
           noise_.Differ(factor_ * amounts.before, amounts.after);
  }

 private:
  using Stacks = std::vector<uint32_t>;  // In order.
  static constexpr double kMost = 0.75;

  double Excess(DiffAmounts amounts) const { return amounts.after - factor_ * amounts.before; }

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
      if (overlap.depth < 0 && Size(rest) > Size(whole) / 10) continue;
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

  DiffAmounts Sum(const Stacks& stacks) const {
    DiffAmounts sum;
    for (const uint32_t stack : stacks) sum += pair_.stacks[stack].amounts;
    return sum;
  }

  // The program's innermost function above `part`, or in the whole stack if that lacks the part.
  std::optional<uint32_t> CallerInProgram(uint32_t stack, uint32_t part) const {
    const CallPath& path = parts_[stack];
    for (auto above = std::ranges::find(path, part); above != path.begin();) {
      const uint32_t function = FunctionOfPart(*--above);
      if (pair_.functions[function].owner == Owner::kLabel) break;
      if (!serves_caller_[function]) return function;
    }
    return std::nullopt;
  }

  // Nobody can mend malloc, so its change goes to the function that calls it more. Only a change
  // that is spread over many callers is the library's own.
  std::optional<Diff::Change> TakeForCaller(uint32_t part) {
    if (!serves_caller_[FunctionOfPart(part)]) return std::nullopt;
    std::map<uint32_t, Stacks> by_caller;
    for (const uint32_t stack : stacks_by_part_[part]) {
      if (const auto caller = CallerInProgram(stack, part)) by_caller[*caller].push_back(stack);
    }
    const auto share = [&](const auto& row) {
      return Excess(Sum(row.second)) / Excess(sums_[part]);
    };
    const auto most = std::ranges::max_element(by_caller, {}, share);
    if (most == by_caller.end() || share(*most) < 1 - kMost) return std::nullopt;
    const auto& [caller, calls] = *most;

    Stacks with_all_calls = stacks_by_part_[WholePart(caller)];
    std::erase_if(with_all_calls,
                  [&, id = caller](uint32_t stack) { return CallerInProgram(stack, part) != id; });
    const DiffAmounts seen = Sum(calls);
    const DiffAmounts all = Sum(with_all_calls);
    const DiffAmounts rest = Without(all, seen);
    const bool has_changed = Changed(all) && Excess(all) * Excess(seen) > 0;
    if (!has_changed && !Changed(seen)) return std::nullopt;
    const LinedUpStacks::Function& called = pair_.functions[FunctionOfPart(part)];
    // A JIT divides a method's time among its calls differently in each run.
    const bool is_java = LanguageOf({.mapping = called.mapping}) == Language::kJava;
    const bool is_chance = (is_java || called.inlined_by_jit) && seen.before > 0 && seen.after > 0;
    const bool has_moved = Changed(rest) && Excess(rest) / Excess(seen) < -0.5;
    if (!has_changed && (is_chance || has_moved)) {
      SetAside(has_moved ? with_all_calls : calls);
      return Diff::Change{};
    }
    Diff::Change change = Take(caller, has_changed ? with_all_calls : calls);
    change.through = called.name;
    change.some_calls = !has_changed;
    return change;
  }

  Diff::Change Take(uint32_t function, const Stacks& stacks) {
    SetAside(stacks);
    return {.function = pair_.functions[function].name,
            .amounts = Sum(stacks),
            .stack = MainCallers(function, stacks)};
  }

  // From the function outwards, the caller that brought most of the change.
  std::vector<std::string> MainCallers(uint32_t function, const Stacks& stacks) const {
    const double sign = Excess(Sum(stacks)) > 0 ? 1 : -1;
    std::vector<std::pair<uint32_t, size_t>> places;  // A stack, and the frames left above.
    for (const uint32_t stack : stacks) {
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

  void SetAside(const Stacks& stacks) {
    std::vector<bool> taken(parts_.size());
    std::vector<bool> touched(sums_.size());
    for (const uint32_t stack : stacks) {
      taken[stack] = true;
      for (const uint32_t other : parts_[stack]) touched[other] = true;
    }
    // Summed anew, so that rounding leaves no trace of what was taken.
    for (uint32_t other = 0; other < sums_.size(); ++other) {
      if (!touched[other]) continue;
      std::erase_if(stacks_by_part_[other], [&](uint32_t stack) { return taken[stack]; });
      sums_[other] = Sum(stacks_by_part_[other]);
    }
  }

  const PairedStacks& pair_;
  const NoiseModel noise_;
  const double factor_;
  const std::vector<CallPath> parts_;  // By stack.
  // By part, of the stacks that are not yet explained.
  std::vector<DiffAmounts> sums_;
  std::vector<Stacks> stacks_by_part_;
  std::vector<bool> serves_caller_;  // By function: it only does what its caller asks for.
};

}  // namespace

std::vector<Diff::Change> FindCauses(const PairedStacks& pair, const NoiseModel& noise,
                                     double common_factor, size_t limit) {
  CauseFinder finder(pair, noise, common_factor);
  std::vector<Diff::Change> changes;
  // Not every step gives a row.
  for (size_t step = 0; changes.size() < limit && step < 4 * limit; ++step) {
    std::optional<Diff::Change> change = finder.TakeNext();
    if (!change) break;
    if (change->function.empty()) continue;
    const auto same = std::ranges::find(changes, change->function, &Diff::Change::function);
    if (same == changes.end()) {
      changes.push_back(*std::move(change));
    } else {
      same->amounts += change->amounts;
      same->own = false;
      same->some_calls &= change->some_calls;
    }
  }
  std::erase_if(changes,
                [&](const Diff::Change& change) { return !finder.Changed(change.amounts); });
  return changes;
}

}  // namespace everflame
