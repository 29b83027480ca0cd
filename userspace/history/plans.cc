#include "userspace/history/plans.h"

#include <algorithm>
#include <array>

#include "userspace/base/clock.h"

namespace everflame {
namespace {

constexpr int64_t kMinuteNs = 60 * kSecond;
constexpr int64_t kHourNs = 60 * kMinuteNs;
constexpr std::array kRollUpPeriodsNs = {kMinuteNs, 10 * kMinuteNs, kHourNs, 6 * kHourNs,
                                         48 * kHourNs};

PieceChoice RootsOf(PieceSpan pieces) {
  PieceChoice roots;
  for (size_t i = 0; i < pieces.size(); i += 1 + PartsOf(pieces, pieces[i]).size()) {
    roots.push_back(&pieces[i]);
  }
  return roots;
}

// Whether the range holds the middle of any of so many equal windows, which fill `stretch`.
bool Reaches(UnixRange range, UnixRange stretch, uint64_t windows) {
  const int64_t length_ns = std::max<int64_t>(stretch.to_ns - stretch.from_ns, 0);
  const int64_t half_window_ns = length_ns / static_cast<int64_t>(windows) / 2;
  const int64_t first_middle_ns = stretch.from_ns + half_window_ns;
  const int64_t last_middle_ns = windows == 1 ? first_middle_ns : stretch.to_ns - half_window_ns;
  return first_middle_ns < range.to_ns && last_middle_ns >= range.from_ns;
}

// Whether the parts still hold all that the roll-up has within the range.
bool PartsSuffice(const Piece& roll_up, PieceSpan parts, UnixRange range) {
  uint64_t next = roll_up.first;
  int64_t next_unix_ns = roll_up.start_unix_ns;
  const auto is_missed_until = [&](uint64_t window, int64_t unix_ns) {
    return window > next && Reaches(range, {next_unix_ns, unix_ns}, window - next);
  };
  for (const Piece* part : RootsOf(parts)) {
    if (is_missed_until(part->first, part->start_unix_ns)) return false;
    next = part->last + 1;
    next_unix_ns = part->end_unix_ns;
  }
  return !is_missed_until(roll_up.last + 1, roll_up.end_unix_ns);
}

bool Overlaps(UnixRange range, const Piece& piece) {
  return piece.start_unix_ns < range.to_ns && piece.end_unix_ns > range.from_ns;
}

// The finest pieces that overlap the range, if that is a short one.
PieceChoice Touched(PieceSpan pieces, UnixRange range) {
  PieceChoice touched;
  for (const Piece& piece : pieces) {
    if (!Overlaps(range, piece)) continue;
    if (!touched.empty() && touched.back()->last >= piece.last) touched.pop_back();
    touched.push_back(&piece);
  }
  // A roll-up also spans the times at which the agent was not running.
  std::erase_if(touched, [&](const Piece* piece) { return !PartsOf(pieces, *piece).empty(); });
  return touched;
}

int64_t PeriodNumber(const Piece& piece, int64_t period_ns) {
  return (piece.start_unix_ns + piece.length_ns() / 2) / period_ns;
}

}  // namespace

PieceSpan PartsOf(PieceSpan pieces, const Piece& piece) {
  const PieceSpan later = pieces.subspan(&piece - pieces.data() + 1);
  const auto end = std::partition_point(
      later.begin(), later.end(), [&](const Piece& each) { return each.first <= piece.last; });
  return {later.begin(), end};
}

PieceChoice Cover(PieceSpan pieces, UnixRange range,
                  absl::FunctionRef<bool(const Piece&)> wants_parts) {
  PieceChoice cover;
  for (size_t i = 0; i < pieces.size(); ++i) {
    const Piece& piece = pieces[i];
    const PieceSpan parts = PartsOf(pieces, piece);
    if (Overlaps(range, piece)) {
      const bool is_cut = piece.start_unix_ns < range.from_ns || piece.end_unix_ns > range.to_ns;
      if (!parts.empty() && (is_cut || wants_parts(piece)) && PartsSuffice(piece, parts, range)) {
        continue;  // They are next in the list.
      }
      if (Reaches(range, {piece.start_unix_ns, piece.end_unix_ns}, piece.windows())) {
        cover.push_back(&piece);
      }
    }
    i += parts.size();
  }
  return cover;
}

PieceChoice PlanReading(PieceSpan pieces, UnixRange range, ReadingBudget budget,
                        absl::FunctionRef<bool(const Piece&)> is_fine_enough) {
  const auto cover_with = [&](int64_t longest_ns) {
    return Cover(pieces, range, [&](const Piece& piece) {
      return piece.length_ns() > longest_ns && !is_fine_enough(piece);
    });
  };
  PieceChoice cover = cover_with(INT64_MAX);
  if (cover.empty()) return Touched(pieces, range);
  for (size_t level = kRollUpPeriodsNs.size(); level-- > 0;) {
    // A roll-up can be longer than its period, by the windows that hang over its ends.
    PieceChoice finer = cover_with(level == 0 ? 0 : kRollUpPeriodsNs[level - 1] * 3 / 2);
    int64_t bytes = 0;
    for (const Piece* piece : finer) bytes += piece->bytes;
    if (finer.size() > budget.pieces || bytes > budget.bytes) break;
    cover = std::move(finer);
  }
  return cover;
}

bool RollUpTogether(const Piece& first, const Piece& second) {
  return PeriodNumber(first, kRollUpPeriodsNs[0]) == PeriodNumber(second, kRollUpPeriodsNs[0]);
}

PieceChoice PlanRollUp(PieceSpan pieces, int64_t now_boot_ns, int64_t retention_ns) {
  const PieceChoice roots = RootsOf(pieces);
  for (const int64_t period_ns : kRollUpPeriodsNs) {
    if (period_ns > retention_ns / 4) break;
    PieceChoice run;
    for (const Piece* root : roots) {
      // A period is over once a later piece lies in another, whichever way the clock went.
      if (!run.empty() && PeriodNumber(*root, period_ns) != PeriodNumber(*run[0], period_ns)) {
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

PieceChoice PlanExpiry(PieceSpan pieces, int64_t cutoff_boot_ns) {
  PieceChoice expired;
  for (const Piece& piece : pieces) {
    const int64_t kept_ns = piece.end_boot_ns - cutoff_boot_ns;
    if (kept_ns >= piece.length_ns()) continue;
    const PieceSpan parts = PartsOf(pieces, piece);
    const UnixRange kept{piece.end_unix_ns - kept_ns, piece.end_unix_ns};
    if (kept_ns <= 0 || (!parts.empty() && PartsSuffice(piece, parts, kept))) {
      expired.push_back(&piece);
    }
  }
  return expired;
}

// Measuring a piece's age in its own lengths keeps about as many pieces of each length, so that
// resolution falls with age. Parts always go before their roll-up.
const Piece& PlanEviction(const PieceChoice& pieces) {
  constexpr double kCostOfLosingTime = 16;  // As against losing only detail.
  const auto age = [newest = pieces.back()->last](const Piece& piece) {
    return (static_cast<double>(newest) - static_cast<double>(piece.last)) /
           static_cast<double>(piece.windows());
  };
  const Piece* root = pieces.front();
  const Piece* victim = root;
  double greatest_age = age(*root) / kCostOfLosingTime;
  for (const Piece* piece : std::span(pieces).subspan(1)) {
    if (piece->first > root->last) {
      root = piece;
    } else if (age(*piece) >= greatest_age) {
      greatest_age = age(*piece);
      victim = piece;
    }
  }
  return *victim;
}

}  // namespace everflame
