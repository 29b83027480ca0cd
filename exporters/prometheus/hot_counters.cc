#include "exporters/prometheus/hot_counters.h"

#include <algorithm>

namespace everflame {

void HotCounters::BeginWindow() {
  constexpr double kFade = 0.8;
  for (Entry& entry : entries_) entry.recent_seconds *= kFade;
}

double HotCounters::Add(std::vector<Amount> amounts, size_t places) {
  std::erase_if(amounts, [this](const Amount& amount) { return AddIfKnown(amount); });
  std::ranges::sort(amounts, std::greater(), &Amount::seconds);
  double unplaced_seconds = 0;
  for (const Amount& amount : amounts) {
    // A name can come twice if it was shortened or escaped.
    if (!AddIfKnown(amount) && !Admit(amount, places)) unplaced_seconds += amount.seconds;
  }
  return unplaced_seconds;
}

bool HotCounters::AddIfKnown(const Amount& amount) {
  const auto known = std::ranges::find(entries_, amount.name, &Entry::name);
  if (known == entries_.end()) return false;
  known->seconds += amount.seconds;
  known->recent_seconds += amount.seconds;
  return true;
}

// One window must outweigh another name's whole recent past, so that series seldom come and go.
bool HotCounters::Admit(const Amount& amount, size_t places) {
  if (entries_.size() >= places) {
    const auto coldest = std::ranges::min_element(entries_, {}, &Entry::recent_seconds);
    if (coldest == entries_.end() || coldest->recent_seconds >= amount.seconds) return false;
    entries_.erase(coldest);
  }
  entries_.push_back({amount.name, amount.seconds, amount.seconds});
  return true;
}

}  // namespace everflame
