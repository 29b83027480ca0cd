#include "userspace/api/stall_marks.h"

#include <fmt/format.h>

#include <algorithm>

#include "userspace/base/clock.h"
#include "userspace/base/text.h"
#include "userspace/profile/names.h"

namespace everflame {
namespace {

constexpr size_t kMaxMarks = 100;

std::string SelectorOf(const WaitPlace& place) {
  std::vector<std::string> conditions;
  for (const auto& [label, value] :
       {std::pair(names::kNode, place.agent.node), std::pair(names::kProcess, place.process),
        std::pair(names::kPid, place.pid), std::pair(names::kState, place.state)}) {
    if (!value.empty())
      conditions.push_back(Selector::Matcher{std::string(label), value}.ToString());
  }
  return fmt::format("{{{}}}", fmt::join(conditions, ","));
}

}  // namespace

StallMarks MarksOf(const std::vector<Stall>& stalls) {
  StallMarks marks;
  for (const Stall& stall : stalls) {
    if (!stall.selected || marks.size() == kMaxMarks) continue;
    marks.push_back({ToSeconds(stall.start_unix_ns), ToSeconds(stall.length_ns), stall.thread,
                     stall.place.process, stall.service_name,
                     ParseInteger<int64_t>(stall.place.pid), stall.place.state, stall.function,
                     SelectorOf(stall.place)});
  }
  return marks;
}

void AddMarks(const StallMarks& more, StallMarks& marks) {
  marks.insert(marks.end(), more.begin(), more.end());
  std::ranges::sort(marks, std::greater(), &StallMark::seconds);
  marks.resize(std::min(marks.size(), kMaxMarks));
}

}  // namespace everflame
