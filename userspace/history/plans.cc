#include "userspace/history/plans.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "userspace/base/clock.h"
#include "userspace/profile/profile.h"

namespace everflame {
namespace {

constexpr int64_t kMinuteNs = 60 * kSecond;
constexpr int64_t kHourNs = 60 * kMinuteNs;
constexpr std::array kRollUpPeriodsNs = {kMinuteNs, 10 * kMinuteNs, kHourNs, 6 * kHourNs,
                                         48 * kHourNs};

BlockChoice RootsOf(BlockSpan blocks) {
  BlockChoice roots;
  for (size_t i = 0; i < blocks.size(); i += 1 + PartsOf(blocks, blocks[i]).size()) {
    roots.push_back(&blocks[i]);
  }
  return roots;
}

// Whether the parts still hold all that the roll-up has within the range.
bool PartsSuffice(const Block& roll_up, BlockSpan parts, UnixRange range) {
  uint64_t next = roll_up.first;
  int64_t next_unix_ns = roll_up.start_unix_ns;
  const auto is_missed_until = [&](uint64_t window, int64_t unix_ns) {
    return window > next && std::max(next_unix_ns, range.from_ns) < std::min(unix_ns, range.to_ns);
  };
  for (const Block* part : RootsOf(parts)) {
    if (is_missed_until(part->first, part->start_unix_ns)) return false;
    next = part->last + 1;
    next_unix_ns = part->end_unix_ns;
  }
  return !is_missed_until(roll_up.last + 1, roll_up.end_unix_ns);
}

bool Overlaps(UnixRange range, const Block& block) {
  return block.start_unix_ns < range.to_ns && block.end_unix_ns > range.from_ns;
}

// Neighbouring windows are dated one by one, so they do not meet exactly.
bool Adjoin(const Block& earlier, const Block& later) {
  constexpr int64_t kSlackNs = 100 * kMillisecond;
  return std::abs(later.start_unix_ns - earlier.end_unix_ns) <= kSlackNs;
}

int64_t PeriodNumber(const Block& block, int64_t period_ns) {
  return (block.start_unix_ns + block.length_ns() / 2) / period_ns;
}

bool ShareRollUp(const Block& earlier, const Block& later, int64_t period_ns) {
  return PeriodNumber(earlier, period_ns) == PeriodNumber(later, period_ns) &&
         Adjoin(earlier, later);
}

}  // namespace

BlockSpan PartsOf(BlockSpan blocks, const Block& block) {
  const BlockSpan later = blocks.subspan(&block - blocks.data() + 1);
  const auto end = std::partition_point(
      later.begin(), later.end(), [&](const Block& each) { return each.first <= block.last; });
  return {later.begin(), end};
}

BlockChoice Cover(BlockSpan blocks, UnixRange range,
                  absl::FunctionRef<bool(const Block&)> wants_parts) {
  BlockChoice cover;
  for (size_t i = 0; i < blocks.size(); ++i) {
    const Block& block = blocks[i];
    const BlockSpan parts = PartsOf(blocks, block);
    if (Overlaps(range, block)) {
      const bool is_cut = block.start_unix_ns < range.from_ns || block.end_unix_ns > range.to_ns;
      if (!parts.empty() && (is_cut || wants_parts(block)) && PartsSuffice(block, parts, range)) {
        continue;  // They are next in the list.
      }
      cover.push_back(&block);
    }
    i += parts.size();
  }
  return cover;
}

BlockChoice PlanReading(BlockSpan blocks, UnixRange range, ReadingBudget budget,
                        absl::FunctionRef<bool(const Block&)> is_fine_enough) {
  const auto cover_with = [&](int64_t longest_ns) {
    return Cover(blocks, range, [&](const Block& block) {
      return block.length_ns() > longest_ns && !is_fine_enough(block);
    });
  };
  BlockChoice cover = cover_with(INT64_MAX);
  for (size_t level = kRollUpPeriodsNs.size(); level-- > 0;) {
    // A roll-up can be longer than its period, by the windows that hang over its ends.
    BlockChoice finer = cover_with(level == 0 ? 0 : kRollUpPeriodsNs[level - 1] * 3 / 2);
    int64_t bytes = 0;
    for (const Block* block : finer) bytes += block->bytes;
    if (finer.size() > budget.blocks || bytes > budget.bytes) break;
    cover = std::move(finer);
  }
  return cover;
}

bool RollUpTogether(const Block& first, const Block& second) {
  return ShareRollUp(first, second, kRollUpPeriodsNs[0]);
}

BlockChoice PlanRollUp(BlockSpan blocks, int64_t now_boot_ns, int64_t retention_ns) {
  const BlockChoice roots = RootsOf(blocks);
  for (const int64_t period_ns : kRollUpPeriodsNs) {
    if (period_ns > retention_ns / 4) break;
    BlockChoice run;
    for (const Block* root : roots) {
      // A run is over once a later block does not continue it, whichever way the clock went.
      if (!run.empty() && !ShareRollUp(*run.back(), *root, period_ns)) {
        // Otherwise what expiry takes apart would be put together again.
        const bool lasts = now_boot_ns - run[0]->end_boot_ns < retention_ns - period_ns;
        if (run.size() > 1 && lasts) return run;
        run.clear();
      }
      run.push_back(root);
    }
  }
  return {};
}

std::vector<int64_t> AgesAtStart(BlockSpan blocks, int64_t now_unix_ns) {
  constexpr int64_t kLongestBelievedGapNs = 10 * kMinuteNs;
  std::vector<int64_t> ages(blocks.size());
  int64_t age_ns = 0;
  int64_t next_start_unix_ns = now_unix_ns;
  for (BlockChoice roots = RootsOf(blocks); !roots.empty(); roots.pop_back()) {
    const Block& root = *roots.back();
    const int64_t gap_ns = next_start_unix_ns - root.end_unix_ns;
    if (gap_ns > 0 && gap_ns <= kLongestBelievedGapNs) age_ns += gap_ns;
    const size_t first = &root - blocks.data();
    for (size_t i = first; i <= first + PartsOf(blocks, root).size(); ++i) {
      ages[i] = SaturatingAdd(age_ns, root.end_unix_ns - blocks[i].end_unix_ns);
    }
    age_ns = std::min(SaturatingAdd(age_ns, root.length_ns()), INT64_MAX / 2);
    next_start_unix_ns = root.start_unix_ns;
  }
  return ages;
}

BlockChoice PlanExpiry(BlockSpan blocks, int64_t cutoff_boot_ns) {
  BlockChoice expired;
  for (const Block& block : blocks) {
    const int64_t kept_ns = block.end_boot_ns - cutoff_boot_ns;
    if (kept_ns >= block.length_ns()) continue;
    const BlockSpan parts = PartsOf(blocks, block);
    const UnixRange kept{block.end_unix_ns - kept_ns, block.end_unix_ns};
    if (kept_ns <= 0 || (!parts.empty() && PartsSuffice(block, parts, kept))) {
      expired.push_back(&block);
    }
  }
  return expired;
}

std::string HeldWindows::Text() const {
  return fmt::format("{} window{} of history {}", count, count == 1 ? "" : "s", time.Text());
}

HeldWindows HeldOnlyBy(BlockSpan these, BlockSpan others) {
  const BlockChoice other_roots = RootsOf(others);
  HeldWindows held;
  for (const Block* block : RootsOf(these)) {
    uint64_t count = block->windows();
    auto other = std::ranges::lower_bound(other_roots, block->first, {}, &Block::last);
    for (; other != other_roots.end() && (*other)->first <= block->last; ++other) {
      count -= std::min(block->last, (*other)->last) - std::max(block->first, (*other)->first) + 1;
    }
    held.count += count;
    if (count > 0) held.time.Widen(block->time());
  }
  return held;
}

// Measuring a block's age in its own lengths keeps about as many blocks of each length, so that
// resolution falls with age. Parts always go before their roll-up.
const Block& PlanEviction(const BlockChoice& blocks) {
  constexpr double kCostOfLosingTime = 16;  // As against losing only detail.
  const auto age = [newest = blocks.back()->last](const Block& block) {
    return (static_cast<double>(newest) - static_cast<double>(block.last)) /
           static_cast<double>(block.windows());
  };
  const Block* root = blocks.front();
  const Block* victim = root;
  double greatest_age = age(*root) / kCostOfLosingTime;
  for (const Block* block : std::span(blocks).subspan(1)) {
    if (block->first > root->last) {
      root = block;
    } else if (age(*block) >= greatest_age) {
      greatest_age = age(*block);
      victim = block;
    }
  }
  return *victim;
}

}  // namespace everflame
