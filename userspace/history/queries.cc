#include "userspace/history/queries.h"

#include <algorithm>

#include "userspace/history/timeline_sum.h"

namespace everflame {
namespace {

constexpr size_t kAnswerLabelSets = 6'144;
// Parts have detail that their roll-up has lost, so they are read while that stays quick.
constexpr ReadingBudget kProfileBudget{.pieces = 400, .bytes = 4 << 20};
constexpr ReadingBudget kTimelineBudget{.pieces = 400, .bytes = 64 << 20};

using PieceVisitor = absl::FunctionRef<absl::Status(const Piece&, const Profile&)>;

// Reads the chosen pieces in turn, and in place of a damaged one whatever is left of its parts.
absl::StatusOr<UnixRange> ReadEach(HistoryStore& store, PieceSpan pieces, PieceChoice chosen,
                                   UnixRange range, PieceSection section, PieceVisitor visit) {
  std::optional<UnixRange> covered;
  for (size_t i = 0; i < chosen.size(); ++i) {
    const Piece& piece = *chosen[i];
    const absl::StatusOr<Profile> profile = store.Read(piece, section);
    if (absl::IsDataLoss(profile.status())) {
      const PieceChoice parts =
          Cover(PartsOf(pieces, piece), range, [](const Piece&) { return false; });
      chosen.insert(chosen.end(), parts.begin(), parts.end());
      continue;
    }
    RETURN_IF_ERROR(profile.status());
    RETURN_IF_ERROR(visit(piece, *profile));
    covered = {std::min(piece.start_unix_ns, covered ? covered->from_ns : INT64_MAX),
               std::max(piece.end_unix_ns, covered ? covered->to_ns : 0)};
  }
  return covered.value_or(UnixRange{});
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
    const auto add = [&](const Piece&, const Profile& profile) {
      sum.Add(profile, filter);
      return absl::OkStatus();
    };
    const PieceChoice chosen =
        PlanReading(pieces, range, kProfileBudget, [](const Piece&) { return false; });
    ASSIGN_OR_RETURN(const UnixRange covered,
                     ReadEach(store, pieces, chosen, range, PieceSection::kStacks, add));
    return HistoryAnswer<Profile>{std::move(sum).Build(), covered};
  });
}

absl::StatusOr<HistoryAnswer<Timeline>> QueryTimeline(HistoryStore& store, UnixRange range,
                                                      int64_t step_ns, const SampleFilter& filter) {
  return AgainAfterDamage(store, [&]() -> absl::StatusOr<HistoryAnswer<Timeline>> {
    const Pieces pieces = store.pieces();
    TimelineSum sum(store.options().types, range, step_ns);
    const auto add = [&](const Piece& piece, const Profile& totals) {
      return sum.Add(piece, totals, filter);
    };
    const PieceChoice chosen = PlanReading(pieces, range, kTimelineBudget, [&](const Piece& piece) {
      return sum.StepOf(piece.start_unix_ns) == sum.StepOf(piece.end_unix_ns - 1);
    });
    ASSIGN_OR_RETURN(const UnixRange covered,
                     ReadEach(store, pieces, chosen, range, PieceSection::kTotals, add));
    return HistoryAnswer<Timeline>{std::move(sum).Build(), covered};
  });
}

}  // namespace everflame
