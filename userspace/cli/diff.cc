#include "userspace/cli/diff.h"

#include <absl/strings/numbers.h>

#include <cmath>

#include "userspace/base/files.h"
#include "userspace/base/text.h"
#include "userspace/cli/inputs.h"
#include "userspace/cli/outputs.h"
#include "userspace/cli/selection.h"
#include "userspace/render/diff_text.h"
#include "userspace/render/format.h"
#include "userspace/render/html.h"

namespace everflame {
namespace {

constexpr int kExitGateTripped = 3;

absl::StatusOr<std::optional<double>> ParsePercent(std::string_view option,
                                                   const std::optional<std::string>& text) {
  if (!text) return std::nullopt;
  double percent = 0;
  const std::string number = text->substr(0, text->size() - (text->ends_with('%') ? 1 : 0));
  if (!absl::SimpleAtod(number, &percent) || std::isnan(percent) || percent < 0 || percent > 1e9) {
    return InvalidInput("{}: '{}' is not a percentage of 0 or more, such as 5", option, *text);
  }
  return percent / 100;
}

absl::StatusOr<Outputs> PlanDiffOutputs(const DiffFlags& flags) {
  ASSIGN_OR_RETURN(Outputs outputs, PlanOutputs(flags.outputs));
  for (const std::string& path : outputs.paths) {
    if (FormatOfPath(path).value() == Format::kSpeedscope) {
      return InvalidInput("speedscope cannot show a difference; use .html, .pb.gz or .folded");
    }
    if (FormatOfPath(path).value() == Format::kTrace) {
      return InvalidInput("a trace cannot show a difference; convert each side to one");
    }
    if (IsStandardOutput(path) && flags.json)
      return InvalidInput("-o - and --json both want stdout; drop one");
  }
  return outputs;
}

std::string RenderDiffAs(Format format, const Diff& diff, std::string_view title) {
  if (format == Format::kHtml) return RenderDiffHtml(diff.pair, RenderDiffJson(diff), title);
  return format == Format::kFolded ? RenderDiffFolded(diff) : Render(diff.pair, format, title);
}

}  // namespace

absl::StatusOr<int> RunDiff(const DiffFlags& flags) {
  DiffOptions options{.per_second = flags.per_second};
  ASSIGN_OR_RETURN(options.view, ParseView(flags.view));
  ASSIGN_OR_RETURN(options.fail_above, ParsePercent("--fail-above", flags.fail_above));
  ASSIGN_OR_RETURN(options.drift, ParsePercent("--drift", flags.drift));
  ASSIGN_OR_RETURN(const Outputs outputs, PlanDiffOutputs(flags));
  if (flags.before == "-" && flags.after == "-") return InvalidInput("only one side can be stdin");

  ASSIGN_OR_RETURN(const Profile before, LoadInput(flags.before, flags.cut));
  ASSIGN_OR_RETURN(const Profile after, LoadInput(flags.after, flags.cut));
  RETURN_IF_ERROR(CheckSelector(options.view.selector, {&before, &after}));
  ASSIGN_OR_RETURN(const Diff diff, CompareProfiles(before, after, options));
  // A mistyped selector or a failed recording must not pass for ever.
  if (diff.gate && diff.total.after == 0) {
    return Failure("AFTER has no {} to judge; check the recording, --selector and --type",
                   diff.type);
  }

  const std::string title = fmt::format("{} → {}", BaseName(flags.before), BaseName(flags.after));
  absl::Status status =
      WriteOutputs(outputs, [&](Format format) { return RenderDiffAs(format, diff, title); });
  const int text_fd =
      std::ranges::any_of(outputs.paths, IsStandardOutput) ? STDERR_FILENO : STDOUT_FILENO;
  status.Update(WriteAll(text_fd, flags.json ? RenderDiffJson(diff) + "\n" : RenderDiffText(diff)));
  RETURN_IF_ERROR(status);
  return diff.gate && diff.gate->tripped ? kExitGateTripped : 0;
}

}  // namespace everflame
