#include "userspace/api/grafana/flame_graph.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <queue>
#include <utility>

#include "userspace/profile/view/call_paths.h"

namespace everflame {
namespace {

// Once the call paths are sorted, those below any box are neighbours. So a box is a range of paths,
// and the part of the tree that is pruned is never built. A diff has two sides, and each box has a
// place and a width on both.
template <size_t kSides>
class PrunedCallTree {
 public:
  PrunedCallTree(const Profile& profile, std::array<size_t, kSides> types, size_t max_nodes)
      : names_(SortFunctionNames(profile, [](auto name) { return std::string(name); })) {
    SortPaths(profile, types);
    if (paths_.empty()) return;
    boxes_.push_back({.end = paths_.size()});
    KeepWidest(max_nodes);
  }

  FlameLevels LayOut() const {
    if (boxes_.empty()) return {};
    FlameLevels graph{.total = SumOfSides(sums_.back())};
    const auto root = static_cast<uint32_t>(names_.sorted.size());
    const uint32_t other = root + 1;
    std::vector<int64_t> name_indices(other + 1, -1);
    std::vector<Placed> row{{.box = boxes_.data(), .total = sums_.back(), .name = root}};
    while (!row.empty()) {
      std::vector<int64_t>& level = graph.levels.emplace_back();
      std::vector<Placed> next;
      Widths right{};
      for (const Placed& placed : row) {
        int64_t& index = name_indices[placed.name];
        if (index < 0) {
          index = std::ssize(graph.names);
          if (placed.name < root) graph.names.push_back(names_.sorted[placed.name]);
          if (placed.name >= root)
            graph.names.emplace_back(placed.name == root ? "total" : "other");
        }
        const Widths self = placed.box ? PlaceCallees(placed, other, next) : placed.total;
        for (size_t side = 0; side < kSides; ++side) {
          level.insert(level.end(),
                       {placed.left[side] - right[side], placed.total[side], self[side]});
          graph.max_self = std::max(graph.max_self, self[side]);
        }
        level.push_back(index);
        right = Plus(placed.left, placed.total);
      }
      row = std::move(next);
    }
    return graph;
  }

 private:
  using Widths = std::array<int64_t, kSides>;
  struct Box {
    size_t begin = 0;  // Its paths.
    size_t end = 0;
    size_t depth = 0;
    size_t caller = 0;
    size_t first_callee = 0;  // Callees are neighbours in `boxes_`.
    size_t callees = 0;
    size_t folded_callees = 0;
    bool kept = false;
  };
  struct Placed {
    const Box* box = nullptr;  // Null for "other".
    Widths left{};
    Widths total{};
    uint32_t name = 0;
  };

  static Widths Plus(Widths a, const Widths& b) {
    std::ranges::transform(a, b, a.begin(), std::plus());
    return a;
  }
  static Widths Minus(Widths a, const Widths& b) {
    std::ranges::transform(a, b, a.begin(), std::minus());
    return a;
  }
  static int64_t SumOfSides(const Widths& widths) {
    return std::accumulate(widths.begin(), widths.end(), int64_t{0});
  }

  Widths Total(const Box& box) const { return Minus(sums_[box.end], sums_[box.begin]); }

  // By shares, so that a short range keeps its detail beside a long one.
  double LargestShare(const Box& box) const {
    const Widths total = Total(box);
    double share = 0;
    for (size_t side = 0; side < kSides; ++side) {
      const auto whole = static_cast<double>(std::max<int64_t>(sums_.back()[side], 1));
      share = std::max(share, static_cast<double>(total[side]) / whole);
    }
    return share;
  }

  void SortPaths(const Profile& profile, std::array<size_t, kSides> types) {
    std::vector<CallPath> all = ExpandStacks(profile, [&](const auto&, const Profile::Line& line) {
      return names_.by_function[line.function];
    });
    std::vector<Widths> values(all.size());
    int64_t room = INT64_MAX;  // A peer's values must not overflow the sums.
    for (const Profile::Sample& sample : profile.samples) {
      for (size_t side = 0; side < kSides; ++side) {
        const int64_t value = std::clamp<int64_t>(sample.values[types[side]], 0, room);
        values[sample.stack][side] += value;
        room -= value;
      }
    }
    std::vector<size_t> order;
    for (size_t stack = 0; stack < all.size(); ++stack) {
      // Grafana finds callers by position alone, which a box without width would confuse.
      if (SumOfSides(values[stack]) > 0) order.push_back(stack);
    }
    std::sort(order.begin(), order.end(), [&](size_t a, size_t b) { return all[a] < all[b]; });
    for (const size_t stack : order) {
      paths_.push_back(std::move(all[stack]));
      sums_.push_back(Plus(sums_.back(), values[stack]));
    }
  }

  void KeepWidest(size_t max_nodes) {
    // Of boxes that are equally wide, the one that was found first is kept first.
    const auto narrower = [this](size_t a, size_t b) {
      return std::pair(LargestShare(boxes_[a]), b) < std::pair(LargestShare(boxes_[b]), a);
    };
    std::priority_queue<size_t, std::vector<size_t>, decltype(narrower)> candidates(narrower);
    candidates.push(0);
    for (size_t shown = 0; !candidates.empty();) {
      const size_t id = candidates.top();
      candidates.pop();
      const bool has_callees = paths_[boxes_[id].end - 1].size() > boxes_[id].depth;
      const bool ends_other = id != 0 && boxes_[boxes_[id].caller].folded_callees == 1;
      shown += 1 + size_t{has_callees} - size_t{ends_other};
      if (id != 0 && shown > max_nodes) return;
      if (id != 0) --boxes_[boxes_[id].caller].folded_callees;
      Keep(id);
      for (size_t i = boxes_[id].first_callee; i < boxes_.size(); ++i) candidates.push(i);
    }
  }

  void Keep(size_t id) {
    const Box box = boxes_[id];
    const size_t first = boxes_.size();
    for (size_t i = box.begin; i < box.end; ++i) {
      if (paths_[i].size() == box.depth) continue;
      if (boxes_.size() == first || paths_[i][box.depth] != paths_[i - 1][box.depth]) {
        boxes_.push_back({.begin = i, .depth = box.depth + 1, .caller = id});
      }
      boxes_.back().end = i + 1;
    }
    boxes_[id].kept = true;
    boxes_[id].first_callee = first;
    boxes_[id].callees = boxes_[id].folded_callees = boxes_.size() - first;
  }

  // Returns the box's self value, to the right of which its callees start.
  Widths PlaceCallees(const Placed& placed, uint32_t other, std::vector<Placed>& row) const {
    const Box& box = *placed.box;
    if (box.callees == 0) return placed.total;
    const Widths self = Minus(sums_[boxes_[box.first_callee].begin], sums_[box.begin]);
    Widths left = Plus(placed.left, self);
    for (size_t i = 0; i < box.callees; ++i) {
      const Box& callee = boxes_[box.first_callee + i];
      if (!callee.kept) continue;
      row.push_back({&callee, left, Total(callee), paths_[callee.begin][box.depth]});
      left = Plus(left, Total(callee));
    }
    const Widths folded = Minus(Plus(placed.left, placed.total), left);
    if (SumOfSides(folded) > 0) row.push_back({nullptr, left, folded, other});
    return self;
  }

  FunctionNames names_;
  std::vector<CallPath> paths_;
  std::vector<Widths> sums_{Widths{}};  // Of the values of the paths before each.
  std::vector<Box> boxes_;
};

}  // namespace

FlameLevels LayOutFlameGraph(const Profile& profile, size_t type, size_t max_nodes) {
  return PrunedCallTree<1>(profile, {type}, max_nodes).LayOut();
}

FlameLevels LayOutFlameGraphDiff(const Profile& sides, size_t max_nodes) {
  FlameLevels graph = PrunedCallTree<2>(sides, {0, 1}, max_nodes).LayOut();
  if (graph.levels.empty()) return {.names = {"total"}, .levels = {std::vector<int64_t>(7)}};
  return graph;
}

}  // namespace everflame
