#include "userspace/analysis/report_stacks.h"

#include <re2/re2.h>

#include <algorithm>

#include "userspace/base/text.h"
#include "userspace/profile/names.h"

namespace everflame::reporting {
namespace {

constexpr size_t kMaxTextBytes = 512;
constexpr size_t kMaxFindingFrames = 128;

// Beginnings of the names of functions that only carry out what their caller asked for.
constexpr const char* kRuntimeFunctions =
    R"((?:java|javax|jdk|sun|scala|kotlin|runtime|sync|syscall|os|net|io|bufio|time)[./]|)"
    R"(internal/|std::|core::|alloc::|<std::|parking_lot|absl::|__|pthread_|Java_|JVM_|)"
    R"(\[(?:truncated|pruned|unknown)\])";

constexpr const char* kRuntimeFiles =
    R"(lib(?:c|m|pthread|rt|stdc\+\+|c\+\+|gcc_s|jvm|java|jli|nio|net)[.-]|ld-|\[vdso\]|)"
    R"(\[java:stub\])";

// Where a thread that has nothing to do waits, whatever the state and whoever the caller.
constexpr const char* kWaitingForWork =
    R"(ThreadPoolExecutor\.getTask|ForkJoinPool\.(?:awaitWork|deactivate)|)"
    R"((?:Queue|Deque)\.(?:take|poll|remove)|TimerThread\.mainLoop|SelectorImpl\.|)"
    R"(HashedWheelTimer|RevolverScheduler|WatchService|ProcessHandleImpl\.waitForProcessExit|)"
    R"(TaskMailboxImpl\.take|py4j\..*\.(?:run|waitForCommands)$|RedirectThread\.run)";

constexpr const char* kRunningTask =
    R"(ThreadPoolExecutor\.runWorker$|ForkJoinTask\.doExec$|QueuedThreadPool\.runJob$|)"
    R"(flink\.runtime\.taskmanager\.Task\.doRun$)";

// For Go, and for profiles without the label `activity`.
constexpr const char* kCollecting =
    R"(runtime\.(?:gcBgMarkWorker|gcAssistAlloc|bgsweep|bgscavenge)$|)"
    R"((?:ConcurrentGCThread|GangWorker|GCTaskThread)::run)";
constexpr const char* kCompiling = "CompileBroker::compiler_thread_loop";

bool BeginsWith(std::string_view text, const RE2& pattern) {
  return pattern.Match({text.data(), text.size()}, 0, text.size(), RE2::ANCHOR_START, nullptr, 0);
}

}  // namespace

StackReader::NameFacts StackReader::ReadName(std::string_view name) {
  static const RE2 kRuntime(kRuntimeFunctions);
  static const RE2 kWaits(kWaitingForWork);
  static const RE2 kRuns(kRunningTask);
  static const RE2 kCollects(kCollecting);
  const re2::StringPiece text(name.data(), name.size());
  NameFacts facts{.of_runtime = BeginsWith(name, kRuntime)};
  if (RE2::PartialMatch(text, kWaits)) {
    facts.role = Role::kWaitsForWork;
  } else if (RE2::PartialMatch(text, kRuns)) {
    facts.role = Role::kRunsTask;
  } else if (BeginsWith(name, kCollects)) {
    facts.role = Role::kCollects;
  } else if (name.starts_with(kCompiling)) {
    facts.role = Role::kCompiles;
  }
  return facts;
}

StackReader::Owner StackReader::OwnerOfFile(std::string_view path) {
  static const RE2 kRuntime(kRuntimeFiles);
  if (path.starts_with("[kernel")) return Owner::kKernel;
  if (path == names::kLabelMapping) return Owner::kLabel;
  return BeginsWith(BaseName(path), kRuntime) ? Owner::kRuntime : Owner::kProgram;
}

// Innermost first, without `[no stack]` and the frames that a view made from labels.
template <typename Visit>
void StackReader::ForEachFrame(const Profile::Stack& stack, const Visit& visit) const {
  for (const Profile::Id id : stack) {
    const Profile::Location& location = profile_.locations[id];
    const Owner owner =
        location.mapping == Profile::kNoMapping ? Owner::kProgram : owners_[location.mapping];
    if (owner == Owner::kLabel) continue;
    for (const Profile::Line& line : location.lines) {
      const Profile::StringId name = profile_.functions[line.function].name;
      if (profile_.strings[name] == names::kNoStackFrame) continue;
      visit(name, owner == Owner::kProgram && names_[name].of_runtime ? Owner::kRuntime : owner);
    }
  }
}

StackReader::StackReader(const Profile& profile)
    : profile_(profile), names_(profile.strings.size()) {
  for (const Profile::Mapping& mapping : profile.mappings) {
    owners_.push_back(OwnerOfFile(Text(mapping.path)));
  }
  std::vector<bool> read(profile.strings.size());
  for (const Profile::Function& function : profile.functions) {
    if (!read[function.name]) names_[function.name] = ReadName(Text(function.name));
    read[function.name] = true;
  }
  facts_.reserve(profile.stacks.size());
  for (const Profile::Stack& stack : profile.stacks) facts_.push_back(ReadStack(stack));
}

StackFacts StackReader::ReadStack(const Profile::Stack& stack) const {
  StackFacts facts;
  Profile::StringId innermost_of_user = 0;
  Profile::StringId outermost = 0;
  ForEachFrame(stack, [&](Profile::StringId name, Owner owner) {
    outermost = name;
    if (facts.leaf == 0) facts.leaf = name;
    if (innermost_of_user == 0 && owner != Owner::kKernel) innermost_of_user = name;
    if (facts.site != 0 && facts.site_caller == 0) facts.site_caller = name;
    if (facts.site == 0 && owner == Owner::kProgram) facts.site = name;
    const Role role = names_[name].role;
    facts.waits_for_work |= role == Role::kWaitsForWork;
    facts.in_task |= role == Role::kRunsTask;
    if (role == Role::kCollects) facts.activity = Activity::kGc;
    if (role == Role::kCompiles) facts.activity = Activity::kJit;
  });
  facts.truncated = profile_.strings[outermost] == names::kTruncatedFrame;
  if (facts.site == 0) facts.site = innermost_of_user != 0 ? innermost_of_user : facts.leaf;
  return facts;
}

std::string_view StackReader::Text(Profile::StringId id) const {
  return Utf8Prefix(profile_.strings[id], kMaxTextBytes);
}

std::vector<std::string> StackReader::Frames(Profile::Id stack) const {
  std::vector<std::string> frames;
  bool reached_site = false;
  ForEachFrame(profile_.stacks[stack], [&](Profile::StringId name, Owner owner) {
    reached_site |= name == facts_[stack].site;
    if (!reached_site) frames.clear();
    if (!reached_site && owner == Owner::kKernel) return;
    if (frames.size() < kMaxFindingFrames) frames.emplace_back(Text(name));
  });
  return frames;
}

}  // namespace everflame::reporting
