#include "userspace/render/trace_events.h"

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <map>
#include <memory>

#include "userspace/base/json_writer.h"
#include "userspace/base/text.h"
#include "userspace/profile/frame_owner.h"
#include "userspace/profile/names.h"
#include "userspace/profile/schema.h"
#include "userspace/profile/time/lanes.h"
#include "userspace/profile/view/call_paths.h"

namespace everflame {
namespace {

// Each takes about 100 bytes, and Perfetto in a browser has about 2 GB.
constexpr size_t kMaxFrameSlices = 2'000'000;
constexpr int64_t kShortestWaitWithArrowNs = kMillisecond;
constexpr std::string_view kShownLabels[] = {names::kWaker,   names::kLock, names::kHolder,
                                             names::kSyscall, names::kIdle, names::kQuota};

// Numbers for processes or threads: their own, unless one of another node has that already.
class TrackIds {
 public:
  int64_t Take(std::string_view own) {
    int64_t id = ParseInteger<int32_t>(own).value_or(0);
    while (id <= 0 || !taken_.insert(id).second) id = spare_++;
    return id;
  }

 private:
  absl::flat_hash_set<int64_t> taken_;
  int64_t spare_ = 1 << 23;  // Above any PID.
};

// Writes one thread at a time, in parts of a bounded size.
class TraceWriter {
 public:
  explicit TraceWriter(Profile profile)
      : profile_(std::move(profile)),
        lanes_(LayOutLanes(profile_)),
        frames_(SortFunctionNames(profile_, ToValidUtf8)),
        paths_(ExpandStacks(profile_, [&](const auto&, const Profile::Line& line) {
          return frames_.by_function[line.function];
        })) {
    ChooseShortestWithStack();
    FindArrows();
    json_.Object().Member("displayTimeUnit", "ms").Object("otherData");
    json_.Member("start_unix_seconds", ToSeconds(profile_.start_unix_ns));
    if (shortest_with_stack_ns_ > 0) {
      json_.Member("note", fmt::format("Slices under {:g} ms have no stacks, to bound the size. A "
                                       "part, chosen with --from and --to, has more.",
                                       1e3 * ToSeconds(shortest_with_stack_ns_)));
    }
    json_.End().Array("traceEvents");
  }

  bool WritePart(std::string& text) {
    constexpr size_t kSlicesInPart = 256;
    if (written_ == slices_.size()) {
      if (next_lane_ == lanes_.size()) {
        text += json_.End().End().Take() + "\n";
        return false;
      }
      BeginLane(next_lane_++);
    }
    const size_t end = std::min(written_ + kSlicesInPart, slices_.size());
    for (; written_ < end; ++written_) Write(slices_[written_]);
    text += json_.Take();
    return true;
  }

 private:
  struct Slice {
    enum class Kind : uint8_t { kState, kFrame, kWakes, kWoken };

    Kind kind = Kind::kState;
    int64_t from_us = 0;
    int64_t to_us = 0;
    const Profile::Sample* sample = nullptr;
    size_t id = 0;  // Of the frame's name, or of the arrow.
  };

  // Whole microseconds, since fractions may be rounded so that a callee outlasts its caller.
  int64_t Microseconds(int64_t unix_ns) const { return (unix_ns - profile_.start_unix_ns) / 1000; }

  size_t FrameSlices() const {
    size_t count = 0;
    for (const Lane& lane : lanes_) {
      const Lane::Span* previous = nullptr;
      for (const Lane::Span& span : lane.spans) {
        if (span.time.length_ns() < shortest_with_stack_ns_) continue;
        count += paths_[span.sample->stack].size() - SharedFrames(previous, span).value_or(0);
        previous = &span;
      }
    }
    return count;
  }

  void ChooseShortestWithStack() {
    while (FrameSlices() > kMaxFrameSlices && shortest_with_stack_ns_ < INT64_MAX / 2) {
      shortest_with_stack_ns_ = std::max<int64_t>(2 * shortest_with_stack_ns_, kMillisecond / 8);
    }
  }

  // Nothing unless the thread runs on from one to the other.
  std::optional<size_t> SharedFrames(const Lane::Span* previous, const Lane::Span& span) const {
    if (previous == nullptr || previous->is_wait || span.is_wait ||
        previous->time.to_ns != span.time.from_ns || previous->state != span.state) {
      return std::nullopt;
    }
    const CallPath& path = paths_[span.sample->stack];
    return std::ranges::mismatch(path, paths_[previous->sample->stack]).in1 - path.begin();
  }

  void FindArrows() {
    marks_.resize(lanes_.size());
    std::map<std::tuple<std::string, std::string, int64_t>, size_t> waiters;  // By PID, name, end.
    for (size_t lane = 0; lane < lanes_.size(); ++lane) {
      for (const Lane::Span& span : lanes_[lane].spans) {
        if (!span.is_wait || span.time.length_ns() < kShortestWaitWithArrowNs) continue;
        waiters[{lanes_[lane].pid, profile_.LabelValue(*span.sample, names::kThread),
                 span.time.to_ns}] = lane;
      }
    }
    size_t arrows = 0;
    for (size_t lane = 0; lane < lanes_.size(); ++lane) {
      for (const Lane::Span& wakeup : lanes_[lane].wakeups) {
        const auto waiter =
            waiters.find({profile_.LabelValue(*wakeup.sample, names::kWaiterPid),
                          profile_.LabelValue(*wakeup.sample, names::kWaiter), wakeup.time.to_ns});
        if (waiter == waiters.end()) continue;
        const int64_t us = Microseconds(wakeup.time.to_ns);
        marks_[lane].push_back({Slice::Kind::kWakes, us - 1, us, wakeup.sample, ++arrows});
        marks_[waiter->second].push_back({Slice::Kind::kWoken, us, us + 1, wakeup.sample, arrows});
      }
    }
  }

  void WriteName(std::string_view kind, std::string_view name) {
    json_.Object().Member("ph", "M").Member("name", kind).Member("pid", pid_).Member("tid", tid_);
    json_.Object("args").Member("name", name).End().End();
  }

  void BeginLane(size_t index) {
    const Lane& lane = lanes_[index];
    const auto [process, is_new] = pids_.try_emplace({lane.agent, lane.pid});
    if (is_new) process->second = process_ids_.Take(lane.pid);
    pid_ = process->second;
    tid_ = thread_ids_.Take(lane.tid);
    if (is_new) {
      WriteName("process_name",
                lane.agent.node.empty() ? lane.process : lane.agent.node + ": " + lane.process);
    }
    WriteName("thread_name", lane.thread);
    SliceUp(lane);
    slices_.insert(slices_.end(), marks_[index].begin(), marks_[index].end());
  }

  // A caller comes before its callees, which decides between slices of the same time.
  void SliceUp(const Lane& lane) {
    slices_.clear();
    written_ = 0;
    std::vector<size_t> open;  // The state, and then the frames from the root.
    const Lane::Span* previous = nullptr;
    for (const Lane::Span& span : lane.spans) {
      const int64_t from_us = Microseconds(span.time.from_ns);
      const int64_t to_us = Microseconds(span.time.to_ns);
      if (from_us == to_us) continue;
      const std::optional<size_t> shared = SharedFrames(previous, span);
      const CallPath& path = paths_[span.sample->stack];
      const size_t depth = 1 + (span.time.length_ns() < shortest_with_stack_ns_ ? 0 : path.size());
      open.resize(std::min({open.size(), depth, shared ? 1 + *shared : 0}));
      for (const size_t slice : open) slices_[slice].to_us = to_us;
      while (open.size() < depth) {
        slices_.push_back(open.empty() ? Slice{Slice::Kind::kState, from_us, to_us, span.sample}
                                       : Slice{Slice::Kind::kFrame, from_us, to_us, span.sample,
                                               path[open.size() - 1]});
        open.push_back(slices_.size() - 1);
      }
      previous = &span;
    }
  }

  void Write(const Slice& slice) {
    const auto label = [&](std::string_view key) {
      return profile_.LabelValue(*slice.sample, key);
    };
    json_.Object().Member("ph", "X").Member("pid", pid_).Member("tid", tid_);
    json_.Member("ts", slice.from_us).Member("dur", slice.to_us - slice.from_us);
    if (slice.kind == Slice::Kind::kFrame) {
      json_.Member("cat", "frame").Member("name", frames_.sorted[slice.id]);
    } else if (slice.kind == Slice::Kind::kState) {
      const std::string state = label(names::kState);
      json_.Member("cat", "state").Member("name", state).Object("args");
      for (const std::string_view key : kShownLabels) {
        if (state != states::kRunning) json_.MemberIfAny(key, label(key));
      }
      json_.End();
    } else {
      const bool wakes = slice.kind == Slice::Kind::kWakes;
      json_.Member("cat", "wakeup").Member("name", wakes ? "wakes" : "woken");
      json_.Member("bind_id", slice.id).Member(wakes ? "flow_out" : "flow_in", true).Object("args");
      json_.Member("waiter", label(names::kWaiter)).Member("waker", label(names::kThread));
      json_.Member("waker_function",
                   profile_.strings[owners_.SiteOf(profile_.stacks[slice.sample->stack])]);
      json_.End();
    }
    json_.End();
  }

  const Profile profile_;
  const std::vector<Lane> lanes_;
  const FunctionNames frames_;
  const std::vector<CallPath> paths_;
  FrameOwners owners_{profile_};
  int64_t shortest_with_stack_ns_ = 0;
  std::vector<std::vector<Slice>> marks_;  // The ends of arrows, by lane.

  JsonWriter json_;
  TrackIds process_ids_;
  TrackIds thread_ids_;
  std::map<std::pair<Profile::Agent, std::string>, int64_t> pids_;
  size_t next_lane_ = 0;
  int64_t pid_ = 0;
  int64_t tid_ = 0;
  std::vector<Slice> slices_;  // Of the current lane.
  size_t written_ = 0;
};

}  // namespace

TextParts TraceEventParts(const Profile& profile) {
  return [writer = std::make_shared<TraceWriter>(profile)](std::string& text) {
    return writer->WritePart(text);
  };
}

std::string RenderTraceEvents(const Profile& profile) {
  return JoinParts(TraceEventParts(profile));
}

}  // namespace everflame
