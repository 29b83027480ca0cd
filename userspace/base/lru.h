#pragma once

#include <algorithm>
#include <functional>
#include <iterator>
#include <ranges>
#include <vector>

namespace everflame {

// Pointers to `items` in the order of eviction: the least recently used first. A cache only stamps
// an item on each use, with a time or a count, and sorts when it is full. That keeps hits cheaper
// than a linked list would, and lets the cache pass over items that cannot go yet.
template <std::ranges::range Items, typename LastUse>
auto LeastRecentlyUsed(Items&& items, const LastUse& last_use) {
  std::vector<std::remove_reference_t<std::ranges::range_reference_t<Items>>*> order;
  std::ranges::transform(items, std::back_inserter(order), [](auto& item) { return &item; });
  std::ranges::sort(order, {}, [&](const auto* item) { return std::invoke(last_use, *item); });
  return order;
}

}  // namespace everflame
