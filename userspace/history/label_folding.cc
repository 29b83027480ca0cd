#include "userspace/history/label_folding.h"

#include "userspace/profile/names.h"
#include "userspace/profile/pool_name.h"

namespace everflame {
namespace {

constexpr std::string_view kOtherValue = "[other]";

// Empty to drop the label; nothing to leave it as it is.
std::optional<std::string> FoldedValue(std::string_view key, std::string_view text,
                                       LabelFolding folding) {
  if (key == names::kState || key == names::kActivity || key == names::kIdle) return std::nullopt;
  if (key == names::kTid) return "";
  if (folding == LabelFolding::kThreads) {
    return key == names::kThread ? std::optional(PoolName(text)) : std::nullopt;
  }
  if (folding == LabelFolding::kServices) {
    return std::string(key == names::kServiceName ? kOtherValue : "");
  }
  if (key == names::kPid) return "";
  if (key == names::kThread || key == names::kProcess || key == names::kClass) {
    return std::string(kOtherValue);
  }
  return std::nullopt;
}

}  // namespace

Profile::LabelSet FoldLabels(Profile::LabelSet labels, LabelFolding folding,
                             ProfileBuilder& builder) {
  if (folding == LabelFolding::kNone) return labels;
  const std::vector<std::string>& strings = builder.profile().strings;
  for (Profile::Label& label : labels) {
    if (const auto value = FoldedValue(strings[label.key], strings[label.text], folding)) {
      label = {.key = label.key, .text = builder.AddString(*value)};
    }
  }
  return labels;
}

}  // namespace everflame
