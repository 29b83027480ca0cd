#include "userspace/profile/profile.h"

#include <algorithm>

#include "userspace/profile/names.h"

namespace everflame {

std::optional<size_t> Profile::FindType(std::string_view name) const {
  for (size_t i = 0; i < types.size(); ++i) {
    if (types[i].name == name) return i;
  }
  return std::nullopt;
}

std::string Profile::LabelValue(const Sample& sample, std::string_view key) const {
  return LabelValue(label_sets[sample.labels], key);
}

std::string Profile::LabelValue(const LabelSet& labels, std::string_view key) const {
  for (const Label& label : labels) {
    if (strings[label.key] == key) return LabelValue(label);
  }
  return {};
}

std::string Profile::LabelValue(const Label& label) const {
  return label.text != 0 ? strings[label.text] : std::to_string(label.number);
}

std::vector<std::string_view> Profile::LabelKeys() const {
  std::vector<bool> seen(strings.size());
  std::vector<std::string_view> keys;
  for (const LabelSet& labels : label_sets) {
    for (const Label& label : labels) {
      if (!seen[label.key]) keys.emplace_back(strings[label.key]);
      seen[label.key] = true;
    }
  }
  std::sort(keys.begin(), keys.end());
  return keys;
}

Profile::Agent Profile::AgentOf(const LabelSet& labels) const {
  return {LabelValue(labels, names::kNode), LabelValue(labels, names::kPeer)};
}

int64_t Profile::RecordedNs(const Agent& agent) const {
  const auto found = recorded_ns.find(agent);
  return found == recorded_ns.end() ? duration_ns : found->second;
}

}  // namespace everflame
