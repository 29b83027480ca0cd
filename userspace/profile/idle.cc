#include "userspace/profile/idle.h"

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <tuple>

#include "userspace/profile/frame_owner.h"
#include "userspace/profile/names.h"
#include "userspace/profile/schema.h"

namespace everflame {
namespace {

// Parts of the names of Java methods.
constexpr const char* kFetchingMethods =
    R"(ThreadPoolExecutor\.getTask|ForkJoinPool\.(?:awaitWork|deactivate)|)"
    R"((?:Queue|Deque)\.(?:take|poll|remove)|TaskMailboxImpl\.take|WatchService|)"
    R"(ServerSocket(?:ChannelImpl)?\.accept|ProcessHandleImpl\.waitForProcessExit|)"
    R"(py4j\..*\.(?:run|waitForCommands)$|RedirectThread\.run)";
// These are often the one endless task of a pool's thread.
constexpr const char* kLoopMethods =
    R"((?:EventLoop|IoHandler|Reactor|Poller|Selector(?:Manager|Thread|Runner)|EPollPort\$\w+|)"
    R"(IoProcessor\$Processor|IoAcceptor\$Acceptor|NioSelector|HashedWheelTimer\$Worker|)"
    R"(ServerImpl\$Dispatcher)\.(?:run|execute|doSelect|pollLoop)$|)"
    R"(ManagedSelector(?:\.select$|\$SelectorProducer\.)|)"
    R"(TimerThread\.mainLoop|RevolverScheduler|Kafka\w*Consumer\.poll$|py4j\.commands\.)";
constexpr const char* kTaskMethods =
    R"(ThreadPoolExecutor\.runWorker$|ForkJoinTask\.doExec$|QueuedThreadPool\.runJob$|)"
    R"(flink\.runtime\.taskmanager\.Task\.doRun$)";
constexpr const char* kJobMethods =
    R"(spark\.executor\.Executor\$TaskRunner\.run$|servlet\.http\.HttpServlet\.service$)";

Errand ErrandOfMethod(std::string_view name) {
  static const std::array<std::pair<RE2, Errand>, 4> kPatterns = {
      {{kFetchingMethods, Errand::kFetchingWork},
       {kLoopMethods, Errand::kLoop},
       {kTaskMethods, Errand::kTask},
       {kJobMethods, Errand::kJob}}};
  for (const auto& [pattern, errand] : kPatterns) {
    if (RE2::PartialMatch({name.data(), name.size()}, pattern)) return errand;
  }
  return Errand::kUnknown;
}

// What the labels of a wait say of it.
enum class WaitKind : uint8_t {
  kNone,        // It is no wait, or it has the label already.
  kUnlabelled,  // Another profiler's. Only the values tell whether it is a wait.
  kHeldUp,      // It would go on if it could.
  kAccept,
  kResponse,  // From the other end of a socket, or of a full pipe.
  kInput,     // The main thread reads a pipe.
  kPipeRead,
  kOther,  // A sleep, a poll, a condition or a child.
};

// `shares_place` is whether other threads of its process read a pipe in the same function.
bool IsIdle(WaitKind kind, Errand errand, bool shares_place) {
  if (kind == WaitKind::kHeldUp || errand == Errand::kJob) return false;
  if (kind == WaitKind::kAccept || errand == Errand::kFetchingWork) return true;
  if (kind == WaitKind::kUnlabelled || kind == WaitKind::kResponse || errand == Errand::kTask) {
    return false;
  }
  return kind != WaitKind::kPipeRead || shares_place;
}

class IdleMarker {
 public:
  IdleMarker(Profile& profile, size_t offcpu)
      : profile_(profile), offcpu_(offcpu), cpu_(profile.FindType(names::kCpu)) {
    constexpr std::array kKeys = {names::kIdle, names::kState, names::kSyscall, names::kThread,
                                  names::kPid,  names::kTid,   names::kNode,    names::kSocket};
    static_assert(kKeys.size() == kKeyCount);
    for (const Profile::LabelSet& labels : profile.label_sets) {
      for (const Profile::Label& label : labels) {
        const auto [known, is_new] = keys_.try_emplace(label.key);
        if (!is_new) continue;
        known->second = std::ranges::find(kKeys, profile.strings[label.key]) - kKeys.begin();
      }
      kinds_.push_back(KindOf(Read(labels)));
    }
  }

  void MarkAll() {
    if (std::ranges::none_of(profile_.samples, [&](const auto& each) { return IsWait(each); })) {
      return;
    }
    const std::vector<Decision> decisions = Decide();
    const Profile::StringId key = Intern(names::kIdle);
    const std::array values = {Intern("false"), Intern("true")};
    // A label set is changed in place, and copied only for the samples with another decision.
    std::vector<std::array<std::optional<Profile::Id>, 3>> variants(kinds_.size());
    std::vector<std::pair<Profile::Id, Profile::StringId>> additions;
    for (size_t i = 0; i < decisions.size(); ++i) {
      Profile::Id& labels = profile_.samples[i].labels;
      std::optional<Profile::Id>& variant = variants[labels][decisions[i]];
      if (!variant) {
        const bool is_taken = std::ranges::count(variants[labels], labels) > 0;
        variant = is_taken ? static_cast<Profile::Id>(profile_.label_sets.size()) : labels;
        if (is_taken) profile_.label_sets.push_back(Profile::LabelSet(profile_.label_sets[labels]));
        if (decisions[i] != kNoWait) additions.emplace_back(*variant, values[decisions[i]]);
      }
      labels = *variant;
    }
    for (const auto& [id, value] : additions) {
      Profile::LabelSet& labels = profile_.label_sets[id];
      labels.reserve(labels.size() + 1);  // Or it would double.
      labels.insert(std::ranges::upper_bound(labels, key, {}, &Profile::Label::key), {key, value});
    }
  }

 private:
  enum Key : uint8_t { kIdle, kState, kSyscall, kThread, kPid, kTid, kNode, kSocket, kKeyCount };
  enum Decision : uint8_t { kMatters, kWaitsForWork, kNoWait };
  using Labels = std::array<Profile::Label, kKeyCount + 1>;  // The last is any other.
  using Place = std::tuple<Profile::StringId, int64_t, Profile::StringId>;  // Node, PID, function.

  Labels Read(const Profile::LabelSet& labels) const {
    Labels read{};
    for (const Profile::Label& label : labels) read[keys_.at(label.key)] = label;
    return read;
  }

  WaitKind KindOf(const Labels& labels) const {
    const std::string_view state = profile_.strings[labels[kState].text];
    const std::string_view syscall = profile_.strings[labels[kSyscall].text];
    const std::string_view thread = profile_.strings[labels[kThread].text];
    if (labels[kIdle].key != 0 || state == states::kRunning) return WaitKind::kNone;
    if (state.empty()) return WaitKind::kUnlabelled;
    const schema::State& known = schema::DescribeState(state);
    if (!known.may_be_idle()) return WaitKind::kHeldUp;
    const bool awaits_request = profile_.strings[labels[kSocket].text] == names::kAcceptedSocket;
    if (syscall.starts_with("accept") || awaits_request) return WaitKind::kAccept;
    if (known.kind != schema::StateKind::kPeer) return WaitKind::kOther;
    const bool reads_pipe = state == states::kPipe && syscall.find("write") == syscall.npos;
    if (!reads_pipe) return WaitKind::kResponse;
    // Threads that were pooled have no ID, and there are several of them.
    const bool is_input =
        labels[kTid].number == labels[kPid].number || labels[kTid].key == 0 || thread == "main";
    return is_input ? WaitKind::kInput : WaitKind::kPipeRead;
  }

  bool IsWait(const Profile::Sample& sample) const {
    const WaitKind kind = kinds_[sample.labels];
    if (kind != WaitKind::kUnlabelled) return kind != WaitKind::kNone;
    return sample.values[offcpu_] > 0 && (!cpu_ || sample.values[*cpu_] == 0);
  }

  // For each sample.
  std::vector<Decision> Decide() const {
    FrameOwners owners(profile_);
    const auto place_of = [&](const Profile::Sample& sample) {
      const Labels labels = Read(profile_.label_sets[sample.labels]);
      return Place(labels[kNode].text, labels[kPid].number,
                   owners.SiteOf(profile_.stacks[sample.stack]));
    };
    absl::flat_hash_map<Place, absl::flat_hash_set<int64_t>> readers;
    for (const Profile::Sample& sample : profile_.samples) {
      const WaitKind kind = kinds_[sample.labels];
      if (kind != WaitKind::kPipeRead && kind != WaitKind::kInput) continue;
      readers[place_of(sample)].insert(Read(profile_.label_sets[sample.labels])[kTid].number);
    }

    ErrandReader reader(profile_);
    std::vector<std::optional<Errand>> errands(profile_.stacks.size());
    std::vector<Decision> decisions(profile_.samples.size(), kNoWait);
    for (size_t i = 0; i < decisions.size(); ++i) {
      const Profile::Sample& sample = profile_.samples[i];
      if (!IsWait(sample)) continue;
      const WaitKind kind = kinds_[sample.labels];
      std::optional<Errand>& errand = errands[sample.stack];
      // Most stacks are those of threads that were preempted, and need no reading.
      if (!errand && kind != WaitKind::kHeldUp) errand = reader.Read(profile_.stacks[sample.stack]);
      const bool shares_place = kind == WaitKind::kPipeRead && readers[place_of(sample)].size() > 1;
      decisions[i] =
          IsIdle(kind, errand.value_or(Errand::kUnknown), shares_place) ? kWaitsForWork : kMatters;
    }
    return decisions;
  }

  Profile::StringId Intern(std::string_view text) {
    std::vector<std::string>& strings = profile_.strings;
    const size_t id = std::ranges::find(strings, text) - strings.begin();
    if (id == strings.size()) strings.emplace_back(text);
    return static_cast<Profile::StringId>(id);
  }

  Profile& profile_;
  const size_t offcpu_;
  const std::optional<size_t> cpu_;
  absl::flat_hash_map<Profile::StringId, size_t> keys_;  // Indices into Labels.
  std::vector<WaitKind> kinds_;                          // By label set.
};

}  // namespace

void MarkIdle(Profile& profile) {
  if (const std::optional<size_t> offcpu = profile.FindType(names::kOffCpu)) {
    IdleMarker(profile, *offcpu).MarkAll();
  }
}

// The innermost frame that says anything decides, but all that happens in a job is part of it.
Errand ErrandReader::Read(const Profile::Stack& stack) {
  Errand innermost = Errand::kUnknown;
  for (const Profile::Id id : stack) {
    const Profile::Location& location = profile_.locations[id];
    for (const Profile::Line& line : location.lines) {
      std::optional<Errand>& errand = by_function_[line.function];
      if (!errand) {
        const FrameSource frame = SourceOf(profile_, location, line);
        const Language language = LanguageOf(frame);
        const bool may_be_java = language == Language::kJava || language == Language::kUnknown;
        errand = may_be_java ? ErrandOfMethod(frame.name) : Errand::kUnknown;
      }
      if (*errand == Errand::kJob) return Errand::kJob;
      if (innermost == Errand::kUnknown) innermost = *errand;
    }
  }
  return innermost;
}

}  // namespace everflame
