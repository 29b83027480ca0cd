#include "userspace/analysis/diff/inlining.h"

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

namespace everflame {
namespace {

std::string FirstOfNames(const std::set<std::string_view>& names) {
  if (names.size() == 1) return std::string(*names.begin());
  return fmt::format("{}, like {} more,", *names.begin(), names.size() - 1);
}

// A method, and the stacks that end in it or in methods that may have been compiled into it.
struct JitHost {
  struct Place {
    size_t stack = 0;
    size_t frames = 0;  // Down to the host's innermost call.
  };
  uint32_t function = 0;
  size_t deepest = 0;
  double amount = 0;
  std::vector<Place> places;
};

// Callees come before their callers.
std::vector<JitHost> FindJitHosts(const PairedStacks& pair) {
  std::vector<JitHost> hosts(pair.functions.size());
  for (size_t stack = 0; stack < pair.stacks.size(); ++stack) {
    const auto& [path, amounts] = pair.stacks[stack];
    for (size_t frames = path.size(); frames > 0; --frames) {
      const uint32_t function = path[frames - 1];
      JitHost& host = hosts[function];
      if (host.places.empty() || host.places.back().stack != stack) {
        host.function = function;
        host.deepest = std::max(host.deepest, frames);
        host.amount += amounts.before + amounts.after;
        host.places.push_back({stack, frames});
      }
      if (!pair.functions[function].inlined_by_jit) break;
    }
  }
  std::erase_if(hosts, [](const JitHost& host) { return host.places.size() < 2; });
  std::ranges::sort(hosts, {}, [](const JitHost& host) {
    return std::tuple(host.amount, SIZE_MAX - host.deepest, host.function);
  });
  return hosts;
}

using AmountsByLeaf = absl::flat_hash_map<uint32_t, Diff::Amounts>;

// The methods whose gains and losses cancel. One that grew with no loss to match is left out.
absl::flat_hash_set<uint32_t> FindTraders(const AmountsByLeaf& leaves, const NoiseModel& noise) {
  // A gain often comes from several smaller losses. But all lose a little on a faster machine.
  NoiseModel lenient = noise;
  lenient.z = 2;
  lenient.drift /= 2;
  struct Side {
    double sum = 0;
    std::vector<std::pair<double, uint32_t>> methods;
  };
  Side more;
  Side less;
  for (const auto& [leaf, amounts] : leaves) {
    if (!lenient.Differ(amounts.before, amounts.after)) continue;
    Side& side = amounts.change() > 0 ? more : less;
    side.sum += std::abs(amounts.change());
    side.methods.emplace_back(std::abs(amounts.change()), leaf);
  }
  if (more.sum < less.sum) std::swap(more, less);

  absl::flat_hash_set<uint32_t> traders;
  for (const auto& [size, leaf] : less.methods) traders.insert(leaf);
  std::ranges::sort(more.methods, std::greater());
  double unmatched = less.sum;
  for (const auto& [size, leaf] : more.methods) {
    if (size >= 2 * unmatched) continue;
    unmatched -= size;
    traders.insert(leaf);
  }
  if (2 * std::abs(unmatched) > std::max(less.sum, less.sum - unmatched)) traders.clear();
  return traders;
}

}  // namespace

void UndoInlining(PairedStacks& pair, const NoiseModel& noise, std::vector<std::string>& notes) {
  const std::vector<Diff::Amounts> sums = SumParts(pair);
  const auto is_one_sided = [&](uint32_t function) {
    return sums[WholePart(function)].before == 0 || sums[WholePart(function)].after == 0;
  };
  std::vector<Diff::Amounts> with_callees(pair.functions.size());
  for (const auto& [path, amounts] : pair.stacks) {
    const auto caller = std::find_if_not(path.rbegin(), path.rend(), is_one_sided);
    if (caller != path.rend()) with_callees[*caller] += amounts;
  }
  std::set<std::string_view> inlined;
  JoinStacks(pair, [&](uint32_t caller, uint32_t function) {
    const Diff::Amounts own = sums[OwnPart(caller)];
    const Diff::Amounts joint = with_callees[caller];
    const bool joins = is_one_sided(function) && !is_one_sided(caller) &&
                       noise.Differ(own.before, own.after) &&
                       !noise.Differ(joint.before, joint.after) &&
                       std::abs(joint.change()) < std::abs(own.change()) / 2 &&
                       own.change() * sums[WholePart(function)].change() < 0;
    if (joins) inlined.insert(pair.functions[function].name);
    return joins;
  });
  if (inlined.empty()) return;
  notes.push_back(FirstOfNames(inlined) +
                  " seems inlined on one side, and counts as its caller on both.");
}

void UndoJitMoves(PairedStacks& pair, const NoiseModel& noise, std::vector<std::string>& notes) {
  std::set<std::string_view> joined;
  for (JitHost& host : FindJitHosts(pair)) {
    std::erase_if(host.places, [&](JitHost::Place place) {
      return pair.stacks[place.stack].path.size() < place.frames;
    });
    AmountsByLeaf leaves;
    for (const JitHost::Place place : host.places) {
      leaves[pair.stacks[place.stack].path.back()] += pair.stacks[place.stack].amounts;
    }
    const absl::flat_hash_set<uint32_t> traders = FindTraders(leaves, noise);
    const auto would_be_listed = [&](uint32_t leaf) {
      return noise.Differ(leaves[leaf].before, leaves[leaf].after);
    };
    if (std::ranges::none_of(traders, would_be_listed)) continue;
    for (const JitHost::Place place : host.places) {
      CallPath& path = pair.stacks[place.stack].path;
      if (traders.contains(path.back())) path.resize(place.frames);
    }
    joined.insert(pair.functions[host.function].name);
  }
  if (joined.empty()) return;
  JoinStacks(pair, [](uint32_t, uint32_t) { return false; });
  notes.push_back(FirstOfNames(joined) +
                  " has inlined methods that gained what others lost, as when the JIT compiles it "
                  "differently. They count as its own code.");
}

}  // namespace everflame
