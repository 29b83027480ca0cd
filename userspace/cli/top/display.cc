#include "userspace/cli/top/display.h"

#include "userspace/base/clock.h"
#include "userspace/base/files.h"
#include "userspace/cli/end_watcher.h"
#include "userspace/render/top_text.h"

namespace everflame {

absl::StatusOr<bool> PrintTopTable(const Profile& profile, const TopPlan& plan,
                                   std::string_view before) {
  const TopTable table = BuildTopTable(profile, profile.default_type, plan.query);
  const TopText text(profile, profile.default_type, plan.query, table);
  absl::Status status = WriteAll(STDOUT_FILENO, std::string(before) + text.Plain(plan.rows));
  if (!status.ok() && errno != EPIPE) return status;
  return status.ok();
}

absl::Status ShowTopScreen(Terminal& terminal, const TopPlan& plan, StopSignals& signals,
                           const std::vector<pid_t>& pids,
                           const std::function<absl::Status(TopScreen&, bool all_exited)>& update) {
  TopScreen screen(plan.source, plan.view.type, plan.query);
  EndWatcher watcher(signals, pids);
  EndWatcher signals_only(signals, {});
  const int64_t start_ns = MonotonicNs();
  bool all_exited = false;
  while (MonotonicNs() - start_ns < plan.duration_ns.value_or(INT64_MAX)) {
    const EndWatcher::Event event = (all_exited ? signals_only : watcher).Wait(0);
    all_exited = all_exited || event == EndWatcher::Event::kAllExited;
    if (event != EndWatcher::Event::kNothing && event != EndWatcher::Event::kAllExited) break;
    RETURN_IF_ERROR(update(screen, all_exited));
    terminal.Draw(screen);
    const std::optional<std::vector<std::string>> keys = terminal.WaitForKeys(kTopTickMs);
    if (!keys || !std::ranges::all_of(*keys, [&](auto& key) { return screen.Press(key); })) break;
  }
  return absl::OkStatus();
}

}  // namespace everflame
