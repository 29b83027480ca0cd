#include "userspace/history/queries.h"

#include <algorithm>

#include "userspace/history/proration.h"
#include "userspace/history/timeline_sum.h"

namespace everflame {
namespace {

constexpr size_t kResultLabelSets = 6'144;
// Parts have detail that their roll-up has lost, so they are read while that stays quick.
constexpr ReadingBudget kProfileBudget{.blocks = 400, .bytes = 4 << 20};
constexpr ReadingBudget kTimelineBudget{.blocks = 400, .bytes = 64 << 20};

// Adds a block to a result, and returns the time that counted.
using BlockVisitor = absl::FunctionRef<absl::StatusOr<UnixRange>(const Block&, Profile&)>;

struct RangesRead {
  UnixRange covered;
  UnixRange sampled;
};

// Reads the chosen blocks in turn, and in place of a damaged one whatever is left of its parts.
absl::StatusOr<RangesRead> ReadEach(HistoryStore& store, BlockSpan blocks, BlockChoice chosen,
                                    UnixRange range, BlockSection section, BlockVisitor visit) {
  RangesRead read;
  for (size_t i = 0; i < chosen.size(); ++i) {
    const Block& block = *chosen[i];
    absl::StatusOr<Profile> profile = store.Read(block, section);
    if (absl::IsDataLoss(profile.status())) {
      const BlockChoice parts =
          Cover(PartsOf(blocks, block), range, [](const Block&) { return false; });
      chosen.insert(chosen.end(), parts.begin(), parts.end());
      continue;
    }
    RETURN_IF_ERROR(profile.status());
    ASSIGN_OR_RETURN(const UnixRange counted, visit(block, *profile));
    read.covered.Widen(counted);
    read.sampled.Widen(block.time());
  }
  return read;
}

std::string EstimateComment(const Block& roll_up) {
  return fmt::format(
      "The time {} is kept only as one sum. The range takes in a part of it, and got "
      "that part of each stack, whenever it ran.",
      roll_up.time().Text());
}

// A roll-up can stand in for damaged parts, but only if the sum begins again.
template <typename Attempt>
auto AgainAfterDamage(const HistoryStore& store, const Attempt& attempt) {
  constexpr int kMaxAttempts = 3;
  for (int attempts = 1;; ++attempts) {
    const uint64_t damaged = store.stats().damaged;
    auto result = attempt();
    if (attempts == kMaxAttempts || store.stats().damaged == damaged) return result;
  }
}

}  // namespace

absl::StatusOr<HistoryResult<Profile>> QueryProfile(HistoryStore& store, UnixRange range,
                                                    const SampleFilter& filter, size_t max_bytes) {
  const SizeLimit limit{max_bytes / 2, kResultLabelSets * max_bytes / kLargestResultBytes};
  return AgainAfterDamage(store, [&]() -> absl::StatusOr<HistoryResult<Profile>> {
    const Blocks blocks = store.blocks();
    BoundedSum sum(store.options().types, limit);
    const auto add = [&](const Block& block, Profile& profile) -> absl::StatusOr<UnixRange> {
      const UnixRange counted = Within(range, block);
      if (counted != block.time()) {
        Prorate(profile, block, counted);
        if (block.windows() > 1)
          profile.comments.insert(profile.comments.begin(), EstimateComment(block));
      }
      sum.Add(profile, filter);
      return counted;
    };
    const BlockChoice chosen =
        PlanReading(blocks, range, kProfileBudget, [](const Block&) { return false; });
    ASSIGN_OR_RETURN(const RangesRead read,
                     ReadEach(store, blocks, chosen, range, BlockSection::kStacks, add));
    return HistoryResult<Profile>{std::move(sum).Build(), read.covered, read.sampled};
  });
}

absl::StatusOr<HistoryResult<Timeline>> QueryTimeline(HistoryStore& store, UnixRange range,
                                                      int64_t step_ns, const SampleFilter& filter,
                                                      std::vector<Stall>* stalls) {
  return AgainAfterDamage(store, [&]() -> absl::StatusOr<HistoryResult<Timeline>> {
    const Blocks blocks = store.blocks();
    TimelineSum sum(store.options().types, range, step_ns);
    StallFinder finder;
    const auto add = [&](const Block& block, Profile& totals) -> absl::StatusOr<UnixRange> {
      RETURN_IF_ERROR(sum.Add(block, totals, filter));
      const UnixRange counted = Within(range, block);
      if (stalls == nullptr) return counted;
      if (counted != block.time()) Prorate(totals, block, counted);
      finder.Add(totals, filter.selector);
      return counted;
    };
    const BlockChoice chosen = PlanReading(blocks, range, kTimelineBudget, [&](const Block& block) {
      return sum.IsWithinOneStep(block);
    });
    ASSIGN_OR_RETURN(const RangesRead read,
                     ReadEach(store, blocks, chosen, range, BlockSection::kTotals, add));
    if (stalls != nullptr) *stalls = finder.Find();
    return HistoryResult<Timeline>{std::move(sum).Build(), read.covered, read.sampled};
  });
}

}  // namespace everflame
