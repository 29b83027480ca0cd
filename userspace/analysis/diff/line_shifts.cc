#include "userspace/analysis/diff/line_shifts.h"

#include <algorithm>
#include <functional>
#include <utility>
#include <vector>

namespace everflame {
namespace {

// Shares and their lines, heaviest first.
std::vector<std::pair<double, int32_t>> HeaviestLines(const AmountsByLine& amounts) {
  constexpr size_t kMaxLines = 32;
  double total = 0;
  for (const auto& [line, amount] : amounts) total += amount;
  std::vector<std::pair<double, int32_t>> lines;
  for (const auto& [line, amount] : amounts) lines.emplace_back(amount / total, line);
  std::ranges::sort(lines, std::greater());
  lines.resize(std::min(lines.size(), kMaxLines));
  return lines;
}

}  // namespace

int32_t FindLineShift(const AmountsByLine& before, const AmountsByLine& after) {
  struct Fit {
    int lines = 0;     // That both sides have.
    double share = 0;  // Of the function's time, which both sides spend on the same lines.
  };
  std::map<int32_t, Fit> fits;  // By shift.
  const auto later = HeaviestLines(after);
  for (const auto& [share, line] : HeaviestLines(before)) {
    for (const auto& [later_share, later_line] : later) {
      Fit& fit = fits[later_line - line];
      ++fit.lines;
      fit.share += std::min(share, later_share);
    }
  }
  // Time that went from one line to another also fits a shift, but then fewer lines do.
  constexpr double kLeastGain = 0.1;
  const Fit unmoved = fits[0];
  int32_t best = 0;
  double best_share = unmoved.share + kLeastGain;
  for (const auto& [shift, fit] : fits) {
    if (fit.share <= best_share || fit.lines < unmoved.lines ||
        (fit.lines == 1 && unmoved.lines == 1))
      continue;
    best = shift;
    best_share = fit.share;
  }
  return best;
}

}  // namespace everflame
