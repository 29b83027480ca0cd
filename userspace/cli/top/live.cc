#include "userspace/cli/top/live.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <spdlog/sinks/ringbuffer_sink.h>
#include <spdlog/spdlog.h>

#include <deque>
#include <mutex>

#include "userspace/base/clock.h"
#include "userspace/cli/child_command.h"
#include "userspace/cli/end_watcher.h"
#include "userspace/cli/lost_samples.h"
#include "userspace/cli/selection.h"
#include "userspace/collector/session/session.h"
#include "userspace/profile/merge.h"
#include "userspace/profile/view/source_lines.h"

namespace everflame {
namespace {

// The latest windows of a live target.
class RecentWindows {
 public:
  explicit RecentWindows(size_t count) : count_(count) {}

  void Add(std::shared_ptr<const Profile> window) {
    const std::lock_guard lock(mutex_);
    windows_.push_back(std::move(window));
    if (windows_.size() > count_) windows_.pop_front();
    is_new_ = true;
  }

  absl::Status Check(const Selector& selector) {
    const std::lock_guard lock(mutex_);
    return windows_.empty() ? absl::OkStatus() : CheckSelector(selector, {windows_.back().get()});
  }

  // Their sum, if a window was added since the last call.
  absl::StatusOr<std::optional<Profile>> TakeSum(const View& view) {
    std::unique_lock lock(mutex_);
    if (!std::exchange(is_new_, false)) return std::nullopt;
    const std::deque<std::shared_ptr<const Profile>> windows = windows_;
    lock.unlock();
    ProfileMerger merger;
    for (const auto& window : windows) RETURN_IF_ERROR(merger.Add(*window, view.selector));
    Profile sum = std::move(merger).Build();
    sum.default_type = sum.FindType(view.type).value_or(sum.default_type);
    if (view.lines) SplitBySourceLines(sum);
    return sum;
  }

 private:
  const size_t count_;
  std::mutex mutex_;
  std::deque<std::shared_ptr<const Profile>> windows_;
  bool is_new_ = false;
};

// Holds messages back while the screen is in use. Create it before any thread.
class HeldMessages {
 public:
  HeldMessages() { spdlog::default_logger()->sinks().swap(sinks_); }
  ~HeldMessages() {
    spdlog::default_logger()->sinks().swap(sinks_);
    for (const auto& message : held_->last_raw()) spdlog::log(message.level, message.payload);
  }

  // Empty if there is none.
  std::string Last() const {
    const auto last = held_->last_raw(1);
    return last.empty() ? "" : fmt::to_string(last[0].payload);
  }

 private:
  std::shared_ptr<spdlog::sinks::ringbuffer_sink_mt> held_ =
      std::make_shared<spdlog::sinks::ringbuffer_sink_mt>(64);
  std::vector<spdlog::sink_ptr> sinks_{held_};
};

// On the screen there is no room for the command's output, and the keys are ours.
absl::StatusOr<ChildCommand> ForkWithoutTerminal(const std::vector<std::string>& arguments,
                                                 const std::optional<User>& user) {
  const Descriptor null(open("/dev/null", O_RDWR | O_CLOEXEC));
  if (!null) return ErrnoFailure("cannot open /dev/null");
  std::array<Descriptor, 3> saved;
  for (int fd = 0; fd < 3; ++fd) {
    if (isatty(fd) == 0) continue;
    saved[fd] = Descriptor(fcntl(fd, F_DUPFD_CLOEXEC, 3));
    dup2(null.get(), fd);
  }
  absl::StatusOr<ChildCommand> command = ChildCommand::Fork(arguments, user);
  for (int fd = 0; fd < 3; ++fd) {
    if (saved[fd]) dup2(saved[fd].get(), fd);
  }
  return command;
}

// A target that is being sampled.
struct LiveTop {
  Session& session;
  RecentWindows& windows;
  StopSignals& signals;
  std::vector<pid_t> pids;  // Their exit ends it.
};

// When the target ends, its last table stays on the screen.
absl::Status ShowLiveTop(Terminal& terminal, const TopPlan& plan, const LiveTop& live,
                         const HeldMessages& messages) {
  bool exited = false;
  return ShowTopScreen(
      terminal, plan, live.signals, live.pids, [&](TopScreen& screen, bool all_exited) {
        if (all_exited && !std::exchange(exited, true)) live.session.Stop();
        const uint64_t lost = LostSamples(live.session.stats());
        screen.SetStatus(exited     ? "[exited]"
                         : lost > 0 ? fmt::format("{} samples lost", lost)
                                    : messages.Last());
        absl::StatusOr<std::optional<Profile>> sum = live.windows.TakeSum(plan.view);
        if (sum.ok() && *sum) screen.SetProfile(std::make_shared<const Profile>(std::move(**sum)));
        return sum.status();
      });
}

// A table for each window. With --once the whole time is one window.
absl::Status PrintLiveTop(const TopPlan& plan, const LiveTop& live) {
  const int64_t start_ns = MonotonicNs();
  EndWatcher watcher(live.signals, live.pids);
  size_t printed = 0;
  for (bool ended = false; !ended;) {
    const int64_t left_ns = plan.duration_ns.value_or(INT64_MAX) - (MonotonicNs() - start_ns);
    ended = left_ns <= 0 || watcher.Wait(std::min(left_ns, kTopTickMs * kMillisecond)) !=
                                EndWatcher::Event::kNothing;
    if (ended) live.session.Stop();
    // Only with --once: otherwise what the selector names may come and go.
    if (ended && plan.session.window_ns == 0)
      RETURN_IF_ERROR(live.windows.Check(plan.view.selector));
    ASSIGN_OR_RETURN(const std::optional<Profile> sum, live.windows.TakeSum(plan.view));
    // A last sliver of a window would say less than the table before it.
    if (!sum || (ended && printed > 0 && sum->duration_ns < plan.session.window_ns / 4)) continue;
    ASSIGN_OR_RETURN(const bool is_read, PrintTopTable(*sum, plan, printed++ > 0 ? "\n" : ""));
    if (!is_read) break;
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<int> TopOfTarget(TopPlan plan, const std::vector<std::string>& arguments,
                                const std::optional<User>& user, bool once) {
  constexpr size_t kWindowsOnScreen = 5;
  const bool interactive = !once && Terminal::IsPresent();
  Target& target = plan.session.target;
  std::optional<ChildCommand> command;
  if (!arguments.empty()) {
    ASSIGN_OR_RETURN(command, interactive ? ForkWithoutTerminal(arguments, user)
                                          : ChildCommand::Fork(arguments, user));
    if (target.kind == TARGET_COMMAND) target.pids = {command->pid()};
  }
  PrepareForSampling();
  StopSignals signals;
  const std::vector<pid_t> pids = command ? std::vector{command->pid()} : target.pids;
  {
    // In this order, messages come out after the session has ended and the screen is given back.
    std::optional<HeldMessages> messages;
    std::optional<Terminal> terminal;
    if (interactive) {
      messages.emplace();
      terminal.emplace();
    }
    RecentWindows windows(interactive ? kWindowsOnScreen : 1);
    ASSIGN_OR_RETURN(const std::unique_ptr<Session> session,
                     Session::Start(plan.session, [&](const ProfileBatch& batch) {
                       windows.Add(batch.profile);
                     }));
    if (command) RETURN_IF_ERROR(command->Release());
    const LiveTop live{*session, windows, signals, pids};
    RETURN_IF_ERROR(interactive ? ShowLiveTop(*terminal, plan, live, *messages)
                                : PrintLiveTop(plan, live));
    terminal.reset();  // Ending the session can take a while.
  }
  if (!command) return 0;
  EndWatcher watcher(signals, pids);
  if (watcher.Wait(200 * kMillisecond) == EndWatcher::Event::kAllExited) return command->Reap();
  spdlog::info("the command is still running, as PID {}", command->pid());
  return 0;
}

}  // namespace everflame
