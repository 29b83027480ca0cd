#include "userspace/profile/time/lanes.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "userspace/profile/names.h"
#include "userspace/profile/schema.h"
#include "userspace/profile/time/moments.h"

namespace everflame {
namespace {

struct Event {
  Profile::Moment moment;
  const Profile::Sample* sample = nullptr;
  std::string_view state;
};

void LayOut(std::vector<Event> events, int64_t start_unix_ns, std::vector<Lane::Span>& spans) {
  std::ranges::sort(events, {}, &Event::moment);
  const Event* last = nullptr;
  for (const Event& event : events) {
    const Profile::Moment& moment = event.moment;
    const int64_t reached = spans.empty() ? start_unix_ns : spans.back().time.to_ns;
    if (EndOf(moment) <= reached) continue;
    if (last != nullptr && last->state == event.state && Continues(last->moment, moment)) {
      // Only the last piece knows its waker.
      spans.back().time.to_ns = EndOf(moment);
      spans.back().sample = event.sample;
    } else if (moment.length_ns > 0) {
      spans.push_back({{std::max(moment.start_unix_ns, reached), EndOf(moment)},
                       event.sample,
                       event.state,
                       /*is_wait=*/true});
    } else {
      // The timer's jitter must not tear a run apart.
      const int64_t gap_ns = moment.start_unix_ns - reached;
      const int64_t length_ns = gap_ns - gap_ns / 3 <= moment.weight ? gap_ns : moment.weight;
      spans.push_back(
          {{moment.start_unix_ns - length_ns, moment.start_unix_ns}, event.sample, event.state});
    }
    last = &event;
  }
}

}  // namespace

std::vector<Lane> LayOutLanes(const Profile& profile) {
  const auto has = [&](const Profile::Sample& sample, std::string_view name) {
    const std::optional<size_t> type = profile.FindType(name);
    return type && sample.values[*type] > 0;
  };
  using Key = std::tuple<Profile::Agent, std::string, std::string, std::string>;
  std::map<Key, std::pair<Lane, std::vector<Event>>> threads;
  for (const Profile::Sample& sample : profile.samples) {
    const bool is_time = has(sample, names::kCpu) || has(sample, names::kOffCpu);
    if (sample.moments.empty() || (!is_time && !has(sample, names::kWakeup))) continue;
    const auto label = [&](std::string_view key) { return profile.LabelValue(sample, key); };
    Lane named{profile.AgentOf(profile.label_sets[sample.labels]), label(names::kPid),
               label(names::kTid), label(names::kProcess), label(names::kThread)};
    const Key key(named.agent, named.pid, named.tid, named.tid.empty() ? named.thread : "");
    auto& [lane, events] = threads.try_emplace(key, named, std::vector<Event>()).first->second;
    const std::string_view state = schema::DescribeState(label(names::kState)).name;
    for (const Profile::Moment& moment : sample.moments) {
      if (IsSpread(moment)) continue;
      if (is_time) {
        events.push_back({moment, &sample, state});
      } else {
        lane.wakeups.push_back({{moment.start_unix_ns, EndOf(moment)}, &sample, state, true});
      }
    }
  }
  std::vector<Lane> lanes;
  for (auto& [key, thread] : threads) {
    Lane& lane = lanes.emplace_back(std::move(thread.first));
    LayOut(std::move(thread.second), profile.start_unix_ns, lane.spans);
    if (lane.spans.empty()) continue;
    lane.process = profile.LabelValue(*lane.spans.back().sample, names::kProcess);
    lane.thread = profile.LabelValue(*lane.spans.back().sample, names::kThread);
  }
  return lanes;
}

}  // namespace everflame
