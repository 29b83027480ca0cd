#include "userspace/history/label_folding.h"

#include "userspace/profile/names.h"
#include "userspace/profile/pool_name.h"

namespace everflame {
namespace {

constexpr std::string_view kOtherValue = "[other]";

// Empty to drop the label; nothing to leave it as it is.
std::optional<std::string> FoldedValue(const schema::Label& label, std::string_view text,
                                       schema::Folding folding) {
  if (folding < label.folded_at) return std::nullopt;
  if (label.is_id || label.is_high_cardinality()) return "";
  if (folding == schema::Folding::kThreads) return PoolName(text);
  const bool stays = folding == schema::Folding::kProcesses || label.name == names::kServiceName;
  return std::string(stays ? kOtherValue : "");
}

}  // namespace

Profile::LabelSet FoldLabels(Profile::LabelSet labels, schema::Folding folding,
                             schema::DeclaredLabels declared, ProfileBuilder& builder) {
  const std::vector<std::string>& strings = builder.profile().strings;
  for (Profile::Label& label : labels) {
    const schema::Label known = schema::DescribeLabel(strings[label.key], declared);
    if (const auto value = FoldedValue(known, strings[label.text], folding)) {
      label = {.key = label.key, .text = builder.AddString(*value)};
    }
  }
  return labels;
}

}  // namespace everflame
