#include "userspace/render/summary.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>
#include <vector>

#include "userspace/base/text.h"
#include "userspace/profile/names.h"
#include "userspace/render/frame_kind.h"

namespace everflame {
namespace {

constexpr size_t kMaxStateRows = 12;
constexpr size_t kMaxFunctionRows = 8;
constexpr size_t kMaxNameBytes = 76;

using Amounts = std::map<std::string, double, std::less<>>;

std::string FormatAmount(double amount, std::string_view unit) {
  if (unit == "nanoseconds") {
    return amount >= 1e9 ? fmt::format("{:.2f} s", amount / 1e9)
                         : fmt::format("{:.1f} ms", amount / 1e6);
  }
  if (unit == "bytes" && amount >= 1 << 20) return fmt::format("{:.1f} MiB", amount / (1 << 20));
  return fmt::format("{:.0f}{}", amount, unit == "bytes" ? " B" : "");
}

std::string ShortName(std::string_view name) {
  std::string text = ToPrintable(name);
  if (text.size() <= kMaxNameBytes) return text;
  size_t end = kMaxNameBytes - 3;
  while ((text[end] & 0xc0) == 0x80) --end;  // Not inside a character.
  return text.substr(0, end) + "...";
}

double Total(const Amounts& amounts) {
  double total = 0;
  for (const auto& [name, amount] : amounts) total += amount;
  return total;
}

std::string RenderTable(std::string_view heading, const Amounts& amounts, std::string_view unit,
                        size_t max_rows) {
  if (amounts.empty()) return {};
  std::vector<std::pair<std::string_view, double>> rows(amounts.begin(), amounts.end());
  std::sort(rows.begin(), rows.end(), [](const auto& left, const auto& right) {
    return std::tie(right.second, left.first) < std::tie(left.second, right.first);
  });
  rows.resize(std::min(rows.size(), max_rows));
  const double total = Total(amounts);
  std::string table = fmt::format("{} ({} in all):\n", heading, FormatAmount(total, unit));
  for (const auto& [name, amount] : rows) {
    table += fmt::format("  {:>10} {:5.1f}%  {}\n", FormatAmount(amount, unit),
                         100 * amount / total, ShortName(name));
  }
  return table;
}

Amounts TimeByState(const Profile& profile) {
  Amounts amounts;
  for (const std::string_view name : {names::kCpu, names::kOffCpu}) {
    const std::optional<size_t> type = profile.FindType(name);
    if (!type || profile.types[*type].unit != "nanoseconds") continue;
    for (const Profile::Sample& sample : profile.samples) {
      const std::string state = profile.LabelValue(sample, names::kState);
      if (sample.values[*type] <= 0 || state.empty()) continue;
      amounts[state] += static_cast<double>(sample.values[*type]);
    }
  }
  return amounts;
}

// Every wait ends in the scheduler, so for waits the function that entered the kernel says more.
std::string_view LeafName(const Profile& profile, const Profile::Stack& stack, bool skip_kernel) {
  if (stack.empty()) return "[no stack]";
  for (size_t i = 0; skip_kernel && i < stack.size(); ++i) {
    const Profile::Location& location = profile.locations[stack[i]];
    const FrameKind kind = KindOfFrame(profile, location, location.lines[0]);
    if (kind == FrameKind::kTruncated || kind == FrameKind::kLabel) break;
    if (kind != FrameKind::kKernel) return profile.FunctionName(location.lines[0]);
  }
  return profile.FunctionName(profile.locations[stack[0]].lines[0]);
}

bool IsTruncated(const Profile& profile, const Profile::Stack& stack) {
  for (size_t i = stack.size(); i > 0; --i) {
    const Profile::Location& location = profile.locations[stack[i - 1]];
    const FrameKind kind = KindOfFrame(profile, location, location.lines.back());
    if (kind != FrameKind::kLabel) return kind == FrameKind::kTruncated;
  }
  return false;
}

// Empty if the type has no samples.
std::string RenderFunctions(const Profile& profile, size_t type) {
  const auto& [name, unit] = profile.types[type];
  const bool waits = name == names::kOffCpu;
  Amounts amounts;
  double truncated = 0;
  for (const Profile::Sample& sample : profile.samples) {
    const auto amount = static_cast<double>(sample.values[type]);
    if (amount <= 0) continue;
    const Profile::Stack& stack = profile.stacks[sample.stack];
    amounts[std::string(LeafName(profile, stack, waits))] += amount;
    if (IsTruncated(profile, stack)) truncated += amount;
  }
  const std::string what = name == names::kCpu ? "CPU time"
                           : waits             ? "off-CPU time"
                                               : ShortName(name);
  const std::string heading = waits ? "Longest waits" : "Hottest functions by own " + what;
  std::string text = RenderTable(heading, amounts, unit, kMaxFunctionRows);
  if (truncated > 0) {
    text += fmt::format("{:.2f}% of the {} is under {}: those stacks miss their outer frames.\n",
                        100 * truncated / Total(amounts), what, names::kTruncatedFrame);
  }
  return text;
}

std::string RenderAllocations(const Profile& profile) {
  const std::optional<size_t> type = profile.FindType(names::kAllocSpace);
  if (!type) return {};
  Amounts amounts;
  for (const Profile::Sample& sample : profile.samples) {
    if (sample.values[*type] <= 0) continue;
    std::string site(LeafName(profile, profile.stacks[sample.stack], /*skip_kernel=*/false));
    const std::string allocated = profile.LabelValue(sample, names::kClass);
    if (!allocated.empty()) site += ": " + allocated;
    amounts[site] += static_cast<double>(sample.values[*type]);
  }
  return RenderTable("Largest allocation sites", amounts, profile.types[*type].unit,
                     kMaxFunctionRows);
}

}  // namespace

std::string RenderSummary(const Profile& profile) {
  const std::optional<size_t> types[] = {profile.FindType(names::kCpu),
                                         profile.FindType(names::kOffCpu), profile.default_type};
  const std::string allocations = RenderAllocations(profile);
  for (const std::optional<size_t> type : types) {
    if (!type || *type >= profile.types.size() || type == profile.FindType(names::kAllocSpace))
      continue;
    const std::string functions = RenderFunctions(profile, *type);
    if (functions.empty()) continue;
    return RenderTable("Thread time by state", TimeByState(profile), "nanoseconds", kMaxStateRows)
        .append(functions)
        .append(allocations);
  }
  return allocations.empty() ? "The profile has no samples.\n" : allocations;
}

}  // namespace everflame
