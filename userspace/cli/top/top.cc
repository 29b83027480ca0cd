#include "userspace/cli/top/top.h"

#include <fmt/format.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include "userspace/base/clock.h"
#include "userspace/base/text.h"
#include "userspace/base/units.h"
#include "userspace/cli/inputs.h"
#include "userspace/cli/selection.h"
#include "userspace/cli/top/live.h"

namespace everflame {
namespace {

absl::Status PlanLiveTop(const TopFlags& flags, TopPlan& plan) {
  ASSIGN_OR_RETURN(plan.session, ParseSampling(flags.sampling));
  ASSIGN_OR_RETURN(const std::optional<Target> target, ParseTarget(flags.target));
  const bool has_command = !flags.command.empty();
  plan.session.target =
      target.value_or(Target{.kind = has_command ? TARGET_COMMAND : TARGET_NAMESPACE});
  plan.source = plan.session.target.kind == TARGET_COMMAND ? std::string(BaseName(flags.command[0]))
                                                           : TitleOf(plan.session.target);
  ASSIGN_OR_RETURN(const int64_t interval_ns,
                   ForOption("--interval", ParseDuration(flags.interval)));
  if (interval_ns < 100 * kMillisecond) return InvalidInput("--interval must be at least 100ms");
  plan.session.window_ns = flags.once ? 0 : interval_ns;
  if (flags.once && !has_command && !plan.duration_ns) plan.duration_ns = 3 * kSecond;
  RETURN_IF_ERROR(CheckSampledLabels(plan.session, plan.view));
  return ResolveSampledType(plan.session, plan.view);
}

absl::StatusOr<TopPlan> PlanTop(const TopFlags& flags) {
  using Subject = TopQuery::Subject;
  TopPlan plan{.query = {.subject = flags.show == "threads"    ? Subject::kThreads
                                    : flags.show == "syscalls" ? Subject::kSyscalls
                                                               : Subject::kFunctions,
                         .filter = flags.filter,
                         .by_total = flags.sort == "total"},
               .rows = flags.rows == 0 ? SIZE_MAX : static_cast<size_t>(flags.rows),
               .source = std::string(BaseName(flags.file))};
  if (flags.rows < 0) return InvalidInput("--rows cannot be negative; 0 is all");
  ASSIGN_OR_RETURN(plan.view, ParseView(flags.view));
  if (!flags.callers.empty()) {
    if (flags.show != "functions") return InvalidInput("--callers goes with --show functions");
    plan.query.callers_of = {flags.callers};
  }
  ASSIGN_OR_RETURN(plan.duration_ns, ParseRunLength(flags.duration));
  const TargetFlags& target = flags.target;
  if (flags.file.empty()) {
    if (!flags.cut.from.empty() || !flags.cut.to.empty()) {
      return InvalidInput("--from and --to choose a part of a file; for a target, use -d");
    }
    RETURN_IF_ERROR(PlanLiveTop(flags, plan));
  } else if (ParseInteger<pid_t>(flags.file) && access(flags.file.c_str(), F_OK) != 0) {
    return InvalidInput("there is no file {0}; to watch that process, use -p {0}", flags.file);
  } else if (target.all || target.cgroup || !target.pids.empty() || !flags.command.empty()) {
    return InvalidInput("give either a file or a target to profile, not both");
  }
  return plan;
}

absl::Status TopOfFile(const TopFlags& flags, const TopPlan& plan) {
  ASSIGN_OR_RETURN(const Profile loaded, LoadInput(flags.file, flags.cut));
  RETURN_IF_ERROR(CheckSelector(plan.view.selector, {&loaded}));
  ASSIGN_OR_RETURN(Profile profile, ApplyView(loaded, plan.view));
  if (profile.types.empty()) return Failure("{} has no sample types", flags.file);
  if (flags.once || !Terminal::IsPresent()) return PrintTopTable(profile, plan).status();
  StopSignals signals;
  Terminal terminal;
  auto unshown = std::make_shared<const Profile>(std::move(profile));
  return ShowTopScreen(terminal, plan, signals, {}, [&](TopScreen& screen, bool) {
    if (unshown) screen.SetProfile(std::exchange(unshown, nullptr));
    return absl::OkStatus();
  });
}

}  // namespace

absl::StatusOr<int> RunTop(const TopFlags& flags) {
  ASSIGN_OR_RETURN(TopPlan plan, PlanTop(flags));
  if (flags.file.empty()) {
    std::optional<User> user;
    if (flags.user || !flags.command.empty()) {
      ASSIGN_OR_RETURN(user, ChooseUser(flags.user));
    }
    return TopOfTarget(std::move(plan), flags.command, user, flags.once);
  }
  if (!flags.given_live_options.empty()) {
    spdlog::warn("a file is not sampled; ignoring {}", fmt::join(flags.given_live_options, ", "));
  }
  RETURN_IF_ERROR(TopOfFile(flags, plan));
  return 0;
}

}  // namespace everflame
