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

PieceChoice RootsOf(PieceSpan pieces) {
  PieceChoice roots;
  for (size_t i = 0; i < pieces.size(); i += 1 + PartsOf(pieces, pieces[i]).size()) {
    roots.push_back(&pieces[i]);
  }
  return roots;
}

// Whether the parts still hold all that the roll-up has within the range.
bool PartsSuffice(const Piece& roll_up, PieceSpan parts, UnixRange range) {
  uint64_t next = roll_up.first;
  int64_t next_unix_ns = roll_up.start_unix_ns;
  const auto is_missed_until = [&](uint64_t window, int64_t unix_ns) {
    return window > next && std::max(next_unix_ns, range.from_ns) < std::min(unix_ns, range.to_ns);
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

// Neighbouring windows are dated one by one, so they do not meet exactly.
bool Adjoin(const Piece& earlier, const Piece& later) {
  constexpr int64_t kSlackNs = 100 * kMillisecond;
  return std::abs(later.start_unix_ns - earlier.end_unix_ns) <= kSlackNs;
}

int64_t PeriodNumber(const Piece& piece, int64_t period_ns) {
  return (piece.start_unix_ns + piece.length_ns() / 2) / period_ns;
}

bool ShareRollUp(const Piece& earlier, const Piece& later, int64_t period_ns) {
  return PeriodNumber(earlier, period_ns) == PeriodNumber(later, period_ns) &&
         Adjoin(earlier, later);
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
      cover.push_back(&piece);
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
  return ShareRollUp(first, second, kRollUpPeriodsNs[0]);
}

PieceChoice PlanRollUp(PieceSpan pieces, int64_t now_boot_ns, int64_t retention_ns) {
  const PieceChoice roots = RootsOf(pieces);
  for (const int64_t period_ns : kRollUpPeriodsNs) {
    if (period_ns > retention_ns / 4) break;
    PieceChoice run;
    for (const Piece* root : roots) {
      // A run is over once a later piece does not continue it, whichever way the clock went.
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

std::vector<int64_t> AgesAtStart(PieceSpan pieces, int64_t now_unix_ns) {
  constexpr int64_t kLongestBelievedGapNs = 10 * kMinuteNs;
  std::vector<int64_t> ages(pieces.size());
  int64_t age_ns = 0;
  int64_t next_start_unix_ns = now_unix_ns;
  for (PieceChoice roots = RootsOf(pieces); !roots.empty(); roots.pop_back()) {
    const Piece& root = *roots.back();
    const int64_t gap_ns = next_start_unix_ns - root.end_unix_ns;
    if (gap_ns > 0 && gap_ns <= kLongestBelievedGapNs) age_ns += gap_ns;
    const size_t first = &root - pieces.data();
    for (size_t i = first; i <= first + PartsOf(pieces, root).size(); ++i) {
      ages[i] = SaturatingAdd(age_ns, root.end_unix_ns - pieces[i].end_unix_ns);
    }
    age_ns = std::min(SaturatingAdd(age_ns, root.length_ns()), INT64_MAX / 2);
    next_start_unix_ns = root.start_unix_ns;
  }
  return ages;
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

std::string HeldWindows::Text() const {
  return fmt::format("{} window{} of history {}", count, count == 1 ? "" : "s", time.Text());
}

HeldWindows HeldOnlyBy(PieceSpan these, PieceSpan others) {
  const PieceChoice other_roots = RootsOf(others);
  HeldWindows held;
  for (const Piece* piece : RootsOf(these)) {
    uint64_t count = piece->windows();
    auto other = std::ranges::lower_bound(other_roots, piece->first, {}, &Piece::last);
    for (; other != other_roots.end() && (*other)->first <= piece->last; ++other) {
      count -= std::min(piece->last, (*other)->last) - std::max(piece->first, (*other)->first) + 1;
    }
    held.count += count;
    if (count > 0) held.time.Widen(piece->time());
  }
  return held;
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
