#include "userspace/history/queries.h"

#include <algorithm>

#include "userspace/history/proration.h"
#include "userspace/history/timeline_sum.h"

namespace everflame {
namespace {

constexpr size_t kAnswerLabelSets = 6'144;
// Parts have detail that their roll-up has lost, so they are read while that stays quick.
constexpr ReadingBudget kProfileBudget{.pieces = 400, .bytes = 4 << 20};
constexpr ReadingBudget kTimelineBudget{.pieces = 400, .bytes = 64 << 20};

// Adds a piece to an answer, and returns the time that counted.
using PieceVisitor = absl::FunctionRef<absl::StatusOr<UnixRange>(const Piece&, Profile&)>;

struct RangesRead {
  UnixRange covered;
  UnixRange sampled;
};

// Reads the chosen pieces in turn, and in place of a damaged one whatever is left of its parts.
absl::StatusOr<RangesRead> ReadEach(HistoryStore& store, PieceSpan pieces, PieceChoice chosen,
                                    UnixRange range, PieceSection section, PieceVisitor visit) {
  RangesRead read;
  for (size_t i = 0; i < chosen.size(); ++i) {
    const Piece& piece = *chosen[i];
    absl::StatusOr<Profile> profile = store.Read(piece, section);
    if (absl::IsDataLoss(profile.status())) {
      const PieceChoice parts =
          Cover(PartsOf(pieces, piece), range, [](const Piece&) { return false; });
      chosen.insert(chosen.end(), parts.begin(), parts.end());
      continue;
    }
    RETURN_IF_ERROR(profile.status());
    ASSIGN_OR_RETURN(const UnixRange counted, visit(piece, *profile));
    read.covered.Widen(counted);
    read.sampled.Widen(piece.time());
  }
  return read;
}

std::string EstimateComment(const Piece& roll_up) {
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
    auto answer = attempt();
    if (attempts == kMaxAttempts || store.stats().damaged == damaged) return answer;
  }
}

}  // namespace

absl::StatusOr<HistoryAnswer<Profile>> QueryProfile(HistoryStore& store, UnixRange range,
                                                    const SampleFilter& filter, size_t max_bytes) {
  const SizeLimit limit{max_bytes / 2, kAnswerLabelSets * max_bytes / kLargestAnswerBytes};
  return AgainAfterDamage(store, [&]() -> absl::StatusOr<HistoryAnswer<Profile>> {
    const Pieces pieces = store.pieces();
    BoundedSum sum(store.options().types, limit);
    const auto add = [&](const Piece& piece, Profile& profile) -> absl::StatusOr<UnixRange> {
      const UnixRange counted = Within(range, piece);
      if (counted != piece.time()) {
        Prorate(profile, piece, counted);
        if (piece.windows() > 1)
          profile.comments.insert(profile.comments.begin(), EstimateComment(piece));
      }
      sum.Add(profile, filter);
      return counted;
    };
    const PieceChoice chosen =
        PlanReading(pieces, range, kProfileBudget, [](const Piece&) { return false; });
    ASSIGN_OR_RETURN(const RangesRead read,
                     ReadEach(store, pieces, chosen, range, PieceSection::kStacks, add));
    return HistoryAnswer<Profile>{std::move(sum).Build(), read.covered, read.sampled};
  });
}

absl::StatusOr<HistoryAnswer<Timeline>> QueryTimeline(HistoryStore& store, UnixRange range,
                                                      int64_t step_ns, const SampleFilter& filter) {
  return AgainAfterDamage(store, [&]() -> absl::StatusOr<HistoryAnswer<Timeline>> {
    const Pieces pieces = store.pieces();
    TimelineSum sum(store.options().types, range, step_ns);
    const auto add = [&](const Piece& piece, Profile& totals) -> absl::StatusOr<UnixRange> {
      RETURN_IF_ERROR(sum.Add(piece, totals, filter));
      return Within(range, piece);
    };
    const PieceChoice chosen = PlanReading(pieces, range, kTimelineBudget, [&](const Piece& piece) {
      return sum.IsWithinOneStep(piece);
    });
    ASSIGN_OR_RETURN(const RangesRead read,
                     ReadEach(store, pieces, chosen, range, PieceSection::kTotals, add));
    return HistoryAnswer<Timeline>{std::move(sum).Build(), read.covered, read.sampled};
  });
}

}  // namespace everflame
