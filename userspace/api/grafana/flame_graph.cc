#include "userspace/api/grafana/flame_graph.h"

#include <algorithm>
#include <queue>
#include <utility>

#include "userspace/profile/view/call_paths.h"

namespace everflame {
namespace {

// Once the call paths are sorted, those below any box are neighbours. So a box is a range of paths,
// and the part of the tree that is pruned is never built.
class PrunedCallTree {
 public:
  PrunedCallTree(const Profile& profile, size_t type, size_t max_nodes)
      : names_(SortFunctionNames(profile, [](auto name) { return std::string(name); })) {
    SortPaths(profile, type);
    if (paths_.empty()) return;
    boxes_.push_back({.end = paths_.size()});
    KeepWidest(max_nodes);
  }

  FlameLevels LayOut() const {
    if (boxes_.empty()) return {};
    FlameLevels graph{.total = sums_.back()};
    const auto root = static_cast<uint32_t>(names_.sorted.size());
    const uint32_t other = root + 1;
    std::vector<int64_t> name_indices(other + 1, -1);
    std::vector<Placed> row{{.box = boxes_.data(), .total = graph.total, .name = root}};
    while (!row.empty()) {
      std::vector<int64_t>& level = graph.levels.emplace_back();
      std::vector<Placed> next;
      int64_t right = 0;
      for (const Placed& placed : row) {
        int64_t& index = name_indices[placed.name];
        if (index < 0) {
          index = std::ssize(graph.names);
          if (placed.name < root) graph.names.push_back(names_.sorted[placed.name]);
          if (placed.name >= root)
            graph.names.emplace_back(placed.name == root ? "total" : "other");
        }
        const int64_t self = placed.box ? PlaceCallees(placed, other, next) : placed.total;
        level.insert(level.end(), {placed.left - right, placed.total, self, index});
        right = placed.left + placed.total;
        graph.max_self = std::max(graph.max_self, self);
      }
      row = std::move(next);
    }
    return graph;
  }

 private:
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
    int64_t left = 0;
    int64_t total = 0;
    uint32_t name = 0;
  };

  int64_t Total(const Box& box) const { return sums_[box.end] - sums_[box.begin]; }

  void SortPaths(const Profile& profile, size_t type) {
    std::vector<CallPath> all = ExpandStacks(profile, [&](const auto&, const Profile::Line& line) {
      return names_.by_function[line.function];
    });
    std::vector<int64_t> values(all.size());
    int64_t room = INT64_MAX;  // A peer's values must not overflow the sums.
    for (const Profile::Sample& sample : profile.samples) {
      const int64_t value = std::clamp<int64_t>(sample.values[type], 0, room);
      values[sample.stack] += value;
      room -= value;
    }
    std::vector<size_t> order;
    for (size_t stack = 0; stack < all.size(); ++stack) {
      // Grafana finds callers by position alone, which a box without width would confuse.
      if (values[stack] > 0) order.push_back(stack);
    }
    std::sort(order.begin(), order.end(), [&](size_t a, size_t b) { return all[a] < all[b]; });
    for (const size_t stack : order) {
      paths_.push_back(std::move(all[stack]));
      sums_.push_back(sums_.back() + values[stack]);
    }
  }

  void KeepWidest(size_t max_nodes) {
    // Of boxes that are equally wide, the one that was found first is kept first.
    const auto narrower = [this](size_t a, size_t b) {
      return std::pair(Total(boxes_[a]), b) < std::pair(Total(boxes_[b]), a);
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
  int64_t PlaceCallees(const Placed& placed, uint32_t other, std::vector<Placed>& row) const {
    const Box& box = *placed.box;
    if (box.callees == 0) return placed.total;
    const int64_t self = sums_[boxes_[box.first_callee].begin] - sums_[box.begin];
    int64_t left = placed.left + self;
    for (size_t i = 0; i < box.callees; ++i) {
      const Box& callee = boxes_[box.first_callee + i];
      if (!callee.kept) continue;
      row.push_back({&callee, left, Total(callee), paths_[callee.begin][box.depth]});
      left += Total(callee);
    }
    const int64_t folded = placed.left + placed.total - left;
    if (folded > 0) row.push_back({nullptr, left, folded, other});
    return self;
  }

  FunctionNames names_;
  std::vector<CallPath> paths_;
  std::vector<int64_t> sums_{0};  // Of the values of the paths before each.
  std::vector<Box> boxes_;
};

}  // namespace

FlameLevels LayOutFlameGraph(const Profile& profile, size_t type, size_t max_nodes) {
  return PrunedCallTree(profile, type, max_nodes).LayOut();
}

}  // namespace everflame
