#include "userspace/kernel/wake_paths.h"

#include <algorithm>
#include <optional>

#include "userspace/base/files.h"
#include "userspace/base/text.h"

namespace everflame {
namespace {

// Beginnings of names. A compiler may have inlined some, so each kind has several.
constexpr std::pair<std::string_view, wake_path_kind> kWakeFunctions[] = {
    {"__hrtimer_run_queues", PATH_TIMER},  {"call_timer_fn", PATH_TIMER},
    {"blk_update_request", PATH_DISK},     {"blk_mq_end_request", PATH_DISK},
    {"folio_end_writeback", PATH_DISK},    {"net_rx_action", PATH_RECEIVE},
    {"process_backlog", PATH_LOOPBACK},    {"handle_irq_event", PATH_INTERRUPT},
    {"irq_exit_rcu", PATH_INTERRUPT},      {"__irq_exit_rcu", PATH_INTERRUPT},
    {"irq_work_single", PATH_INTERRUPT},   {"__flush_smp_call_function_queue", PATH_INTERRUPT},
    {"hrtimer_interrupt", PATH_INTERRUPT}, {"asm_common_interrupt", PATH_INTERRUPT},
    {"asm_sysvec_", PATH_INTERRUPT},       {"run_ksoftirqd", PATH_INTERRUPT},
};

std::optional<wake_path_kind> KindOfFunction(std::string_view name) {
  if (name.ends_with(".cold")) return std::nullopt;
  for (const auto& [beginning, kind] : kWakeFunctions) {
    if (name.starts_with(beginning)) return kind;
  }
  return std::nullopt;
}

}  // namespace

std::vector<wake_path> FindWakePaths(const std::string& kallsyms) {
  std::vector<wake_path> paths;
  bool is_open = false;  // The last path ends at the next function of another kind.
  ForEachLine(kallsyms, [&](std::string_view line) {
    const std::string_view address_text = TakeUntil(line, ' ');
    TakeUntil(line, ' ');
    // These name the padding before each function.
    if (line.starts_with("__pfx_") || line.starts_with("__cfi_")) return;
    const std::optional<wake_path_kind> kind = KindOfFunction(line);
    if (!kind && !is_open) return;
    const uint64_t address = ParseInteger<uint64_t>(address_text, 16).value_or(0);
    if (is_open) {
      wake_path& last = paths.back();
      if (kind == last.kind || address <= last.address) return;
      last.bytes = static_cast<uint32_t>(address - last.address);
    }
    is_open = kind && address != 0 && paths.size() < MAX_WAKE_PATHS;
    if (is_open) paths.push_back({.address = address, .kind = *kind});
  }).IgnoreError();
  return paths;
}

}  // namespace everflame
