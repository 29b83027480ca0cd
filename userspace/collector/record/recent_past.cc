#include "userspace/collector/record/recent_past.h"

#include <algorithm>

namespace everflame {

// Of two that are joined, either stands for both, with a chance that follows its weight. The pair
// is the one that is shortest for its age.
void RecentPast::Add(Doing doing, std::minstd_rand& random) {
  if (doings_.size() == kMaxDoings) {
    const auto blur = [&](const Doing& first, const Doing& second) {
      return static_cast<double>(second.end_ns - first.start_ns) /
             static_cast<double>(std::max<int64_t>(1, doing.end_ns - second.end_ns));
    };
    auto best = doings_.begin();
    for (auto each = best + 1; each + 1 != doings_.end(); ++each) {
      if (blur(each[0], each[1]) < blur(best[0], best[1])) best = each;
    }
    const double weight_ns = best[0].weight_ns + best[1].weight_ns;
    const bool keeps_first = std::bernoulli_distribution(best[0].weight_ns / weight_ns)(random);
    Doing joined = best[keeps_first ? 0 : 1];
    joined.start_ns = best[0].start_ns;
    joined.end_ns = std::max(best[0].end_ns, best[1].end_ns);
    joined.weight_ns = weight_ns;
    *best = std::move(joined);
    doings_.erase(best + 1);
  }
  doings_.push_back(std::move(doing));
}

void RecentPast::Collect(int64_t from_ns, int64_t to_ns, std::vector<Doing>& out) const {
  for (const Doing& doing : doings_) {
    const int64_t start_ns = std::max(from_ns, doing.start_ns);
    const int64_t end_ns = std::min(to_ns, doing.end_ns);
    const int64_t length_ns = doing.end_ns - doing.start_ns;
    if (start_ns > end_ns || (start_ns == end_ns && length_ns > 0)) continue;
    Doing& part = out.emplace_back(doing);
    part.start_ns = start_ns;
    part.end_ns = end_ns;
    if (length_ns > 0) {
      part.weight_ns *= static_cast<double>(end_ns - start_ns) / static_cast<double>(length_ns);
    }
  }
}

const Doing* RecentPast::FindWait(int64_t woken_ns) const {
  const auto found = std::ranges::find(doings_, woken_ns, &Doing::woken_ns);
  return found == doings_.end() ? nullptr : &*found;
}

void RecentPast::ForgetBefore(int64_t time_ns) {
  std::erase_if(doings_, [&](const Doing& doing) { return doing.end_ns < time_ns; });
}

}  // namespace everflame
