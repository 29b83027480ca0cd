#include "userspace/cli/record.h"

#include <fmt/format.h>
#include <spdlog/spdlog.h>

#include "userspace/base/clock.h"
#include "userspace/base/text.h"
#include "userspace/cli/child_command.h"
#include "userspace/cli/end_watcher.h"
#include "userspace/cli/lost_samples.h"
#include "userspace/cli/outputs.h"
#include "userspace/cli/selection.h"
#include "userspace/collector/session/session.h"
#include "userspace/render/report_text.h"

namespace everflame {
namespace {

using Event = EndWatcher::Event;

struct RecordPlan {
  SessionOptions session;
  View view;
  std::optional<int64_t> duration_ns;
  Outputs outputs;
  std::string title;  // Never a command line: its arguments may be secret.
};

absl::StatusOr<RecordPlan> PlanRecording(const RecordFlags& flags) {
  RecordPlan plan;
  ASSIGN_OR_RETURN(plan.session, ParseSampling(flags.sampling));
  ASSIGN_OR_RETURN(plan.view, ParseView(flags.view));
  ASSIGN_OR_RETURN(plan.duration_ns, ParseRunLength(flags.duration));
  ASSIGN_OR_RETURN(const std::optional<Target> target, ParseTarget(flags.target));
  if (!target && flags.command.empty()) {
    return InvalidInput("say what to profile: -p PID, --cgroup PATH, -a, or -- COMMAND");
  }
  plan.session.target = target.value_or(Target{.kind = TARGET_COMMAND});
  plan.title = target ? TitleOf(*target) : std::string(BaseName(flags.command[0]));

  RETURN_IF_ERROR(ResolveSampledType(plan.session, plan.view));
  RETURN_IF_ERROR(CheckSampledLabels(plan.session, plan.view));
  OutputFlags outputs = flags.outputs;
  if (outputs.paths.empty()) outputs.paths = {"profile.pb.gz", "profile.html"};
  ASSIGN_OR_RETURN(plan.outputs, PlanOutputs(outputs));
  return plan;
}

Event WaitForEnd(EndWatcher& watcher, const RecordPlan& plan, const Session& session,
                 bool show_progress) {
  const int64_t start_ns = MonotonicNs();
  const int64_t end_ns = plan.duration_ns ? start_ns + *plan.duration_ns : INT64_MAX;
  Event event = Event::kNothing;
  for (int64_t now_ns = start_ns; event == Event::kNothing && now_ns < end_ns;
       now_ns = MonotonicNs()) {
    if (show_progress) {
      const SessionStats stats = session.stats();
      fmt::print(stderr,
                 "\r\x1b[Krecording: {:.0f} s, {} stacks, {} threads, {} lost (Ctrl-C ends it)",
                 ToSeconds(now_ns - start_ns), stats.taken, stats.threads, LostSamples(stats));
    }
    event = watcher.Wait(std::min(end_ns - now_ns, show_progress ? kSecond / 2 : 3600 * kSecond));
  }
  if (show_progress) fmt::print(stderr, "\r\x1b[K");
  return event;
}

// A recording may be impossible to repeat, so a full disk or a mistyped selector must not lose it.
absl::Status SaveRecording(const Profile& recorded, const RecordPlan& plan) {
  absl::Status status = CheckSelector(plan.view.selector, {&recorded});
  if (status.ok()) status = WriteOutputs(plan.outputs, recorded, plan.view, plan.title);
  if (!status.ok()) return RescueProfile(plan.outputs, recorded, status);
  std::fputs(ReportHeadlines(MakeReport(recorded, plan.view.selector)).c_str(), stderr);
  spdlog::info("wrote {}", ToPrintable(fmt::format("{}", fmt::join(plan.outputs.paths, ", "))));
  return status;
}

// The command is never signalled. It may outlive its recording, and then we outlive it too, unless
// somebody wants us gone.
int AwaitCommand(const ChildCommand& command, EndWatcher& watcher, Event ended_by) {
  Event event = watcher.Wait(200 * kMillisecond);
  if (event == Event::kNothing && ended_by != Event::kSignal) {
    spdlog::info("waiting for the command to end");
    while (event == Event::kNothing) event = watcher.Wait(-1);
    if (event == Event::kTerminalSignal) event = watcher.Wait(kSecond);
  }
  if (event == Event::kAllExited) return command.Reap();
  spdlog::info("the command is still running, as PID {}", command.pid());
  return 0;
}

}  // namespace

absl::StatusOr<int> RunRecord(const RecordFlags& flags) {
  ASSIGN_OR_RETURN(RecordPlan plan, PlanRecording(flags));
  Target& target = plan.session.target;
  std::optional<ChildCommand> command;
  if (!flags.command.empty()) {
    ASSIGN_OR_RETURN(command, ChildCommand::Fork(flags.command, plan.outputs.user));
    if (target.kind == TARGET_COMMAND) target.pids = {command->pid()};
  }
  PrepareForSampling();
  StopSignals signals;
  EndWatcher watcher(signals, command ? std::vector{command->pid()} : target.pids);

  std::shared_ptr<const Profile> recorded;
  ASSIGN_OR_RETURN(
      std::unique_ptr<Session> session,
      Session::Start(plan.session, [&](const ProfileBatch& batch) { recorded = batch.profile; }));
  const bool on_terminal = isatty(STDERR_FILENO) != 0;
  // A line that is redrawn would garble a command's own output on the same terminal.
  const bool show_progress = on_terminal && (!command || isatty(STDOUT_FILENO) == 0);
  if (!show_progress && (on_terminal || !command))
    spdlog::info("recording {}", ToPrintable(plan.title));
  if (command) RETURN_IF_ERROR(command->Release());

  const Event ended_by = WaitForEnd(watcher, plan, *session, show_progress);
  session.reset();  // Writing may need the descriptors that it holds.
  RETURN_IF_ERROR(SaveRecording(*recorded, plan));
  return command ? AwaitCommand(*command, watcher, ended_by) : 0;
}

}  // namespace everflame
