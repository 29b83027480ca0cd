#include "userspace/render/diff_text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "userspace/base/json_writer.h"
#include "userspace/base/text.h"
#include "userspace/render/amount_text.h"
#include "userspace/render/columns.h"

namespace everflame {
namespace {

std::string DiffAmount(const Diff& diff, double amount) {
  return AmountText(amount, diff.unit) + (diff.per_second ? "/s" : "");
}

std::string SignedAmount(const Diff& diff, double change) {
  return (change < 0 ? "-" : "+") + DiffAmount(diff, std::abs(change));
}

std::string RelativeChange(Diff::Amounts amounts) {
  if (amounts.before == 0) return amounts.after == 0 ? "+0.0%" : "new";
  if (amounts.after == 0) return "gone";
  const double percent = 100 * amounts.change() / amounts.before;
  return fmt::format("{:+.{}f}%", percent, std::abs(percent) < 100 ? 1 : 0);
}

std::string RenderChange(const Diff& diff, const Diff::Change& change) {
  constexpr size_t kNameColumns = 120;
  constexpr size_t kCallerColumns = 48;
  constexpr size_t kMaxCallers = 3;
  const auto [before, after] = change.amounts;
  std::string text =
      fmt::format("{:>12} {:>7} {:>11} {:>11} {:>11}  {}{}\n", SignedAmount(diff, after - before),
                  RelativeChange(change.amounts), DiffAmount(diff, before), DiffAmount(diff, after),
                  DiffAmount(diff, diff.noise.Noise(before, after)),
                  ShortenToColumns(change.function, kNameColumns),
                  change.own          ? ""
                  : change.some_calls ? " (some of its calls)"
                                      : " (with its callees)");
  if (!change.through.empty()) {
    text += fmt::format("{:60}in {}\n", "", ShortenToColumns(change.through, kNameColumns));
  }
  std::vector<std::string> callers;
  std::set<std::string_view> seen;
  for (size_t i = change.stack.size() - 1; i > 0 && callers.size() < kMaxCallers; --i) {
    // Recursion would fill the line, and hide who began it.
    if (!seen.insert(change.stack[i - 1]).second) continue;
    callers.push_back(ShortenToColumns(change.stack[i - 1], kCallerColumns));
  }
  if (!callers.empty()) text += fmt::format("{:60}from {}\n", "", fmt::join(callers, " < "));
  return text;
}

JsonWriter& WriteAmounts(const Diff& diff, Diff::Amounts amounts, JsonWriter& json) {
  return json.Member("before", amounts.before)
      .Member("after", amounts.after)
      .Member("change", amounts.change())
      .Member("noise", diff.noise.Noise(amounts.before, amounts.after));
}

std::optional<std::string_view> NullIfEmpty(std::string_view text) {
  return text.empty() ? std::nullopt : std::optional(text);
}

}  // namespace

std::string RenderDiffText(const Diff& diff) {
  const auto [before, after] = diff.total;
  std::string text = fmt::format(
      "Total {}: {} -> {}, {} ({}), {} the noise of {}.\n", ShortenToColumns(diff.type, 32),
      DiffAmount(diff, before), DiffAmount(diff, after), SignedAmount(diff, after - before),
      RelativeChange(diff.total), diff.noise.Differ(before, after) ? "beyond" : "within",
      DiffAmount(diff, diff.noise.Noise(before, after)));
  if (!diff.changes.empty()) {
    text += fmt::format("\n{:>20} {:>11} {:>11} {:>11}  WHERE IT BEGINS\n", "CHANGE", "BEFORE",
                        "AFTER", "NOISE");
    for (const Diff::Change& change : diff.changes) text += RenderChange(diff, change);
    text += "\n";
  } else if (diff.common_factor == 1) {
    text += "No function changed beyond noise.\n";
  }
  if (diff.common_factor != 1) {
    text +=
        fmt::format("{} changed alike, by {}. That points to the machine or the amount of work.\n",
                    diff.changes.empty() ? "All functions" : "The other functions",
                    RelativeChange({1, diff.common_factor}));
  }
  for (const std::string& note : diff.notes) text += "Note: " + ShortenToColumns(note, 400) + "\n";
  if (diff.gate) text += DescribeGate(diff) + "\n";
  return text;
}

std::string DescribeGate(const Diff& diff) {
  const Diff::Gate& gate = *diff.gate;
  const std::string limit = fmt::format("{:g}% of the total before ({})", 100 * gate.fraction,
                                        DiffAmount(diff, gate.fraction * diff.total.before));
  if (gate.tripped) {
    return fmt::format("Gate tripped: {} grew by {}, more than {}.",
                       gate.function.empty() ? "the total" : ShortenToColumns(gate.function, 120),
                       DiffAmount(diff, gate.change), limit);
  }
  std::string text =
      fmt::format("Gate passed: nothing grew beyond noise and by more than {}.", limit);
  const double noise = diff.noise.Noise(diff.total.before, diff.total.before);
  if (noise > gate.fraction * diff.total.before) {
    text += fmt::format("\nThe total's noise is {:.1f}%. Record for longer to see less than that.",
                        100 * noise / diff.total.before);
  }
  return text;
}

std::string RenderDiffJson(const Diff& diff) {
  const NoiseModel& noise = diff.noise;
  JsonWriter json;
  json.Object().Member("type", diff.type).Member("unit", diff.unit);
  json.Member("per_second", diff.per_second);
  WriteAmounts(diff, diff.total, json.Object("total"));
  json.Member("significant", noise.Differ(diff.total.before, diff.total.after)).End();
  json.Objects("changes", diff.changes, [&](const Diff::Change& change, JsonWriter& each) {
    WriteAmounts(diff, change.amounts, each.Member("function", change.function));
    each.Member("own", change.own).Member("some_calls", change.some_calls);
    each.Member("through", NullIfEmpty(change.through)).Member("stack", change.stack);
  });
  json.Member("common_factor", diff.common_factor);
  json.Object("noise").Member("coarse", noise.coarse).Member("fine", noise.fine);
  json.Member("z", noise.z).Member("drift", noise.drift).End();
  json.Member("notes", diff.notes);
  if (const std::optional<Diff::Gate>& gate = diff.gate) {
    json.Object("gate").Key("percent").Raw(fmt::format("{:g}", 100 * gate->fraction));
    json.Member("tripped", gate->tripped).Member("function", NullIfEmpty(gate->function));
    json.Member("change", gate->change).End();
  }
  return json.End().Take();
}

std::string RenderDiffFolded(const Diff& diff) {
  const Profile& pair = diff.pair;
  const bool has_fractions = pair.types[0].unit != diff.unit;
  const double divisor = has_fractions || diff.unit == "nanoseconds" ? 1000 : 1;
  std::vector<std::string> lines;
  for (const Profile::Sample& sample : pair.samples) {
    std::vector<std::string> frames;
    for (const Profile::Id location : pair.stacks[sample.stack]) {
      frames.push_back(ToPrintable(pair.FunctionName(pair.locations[location].lines[0])));
      std::ranges::replace(frames.back(), ';', ':');
    }
    lines.push_back(
        fmt::format("{0} {1:.{3}f} {2:.{3}f}\n", fmt::join(frames.rbegin(), frames.rend(), ";"),
                    static_cast<double>(sample.values[0]) / divisor,
                    static_cast<double>(sample.values[1]) / divisor, has_fractions ? 3 : 0));
  }
  std::ranges::sort(lines);
  return fmt::format("{}", fmt::join(lines, ""));
}

}  // namespace everflame
