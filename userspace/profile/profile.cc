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

size_t HeldBytes(const Profile& profile) {
  constexpr size_t kRowOverhead = 16;  // The allocator's, and a builder's index.
  const auto rows = [](const auto& table) {
    return table.size() * (sizeof(table[0]) + kRowOverhead);
  };
  size_t bytes = rows(profile.strings) + rows(profile.mappings) + rows(profile.functions) +
                 rows(profile.locations) + rows(profile.stacks) + rows(profile.label_sets) +
                 rows(profile.samples);
  for (const std::string& text : profile.strings) bytes += text.size();
  for (const Profile::Stack& stack : profile.stacks) bytes += stack.size() * sizeof(Profile::Id);
  for (const Profile::LabelSet& set : profile.label_sets) bytes += set.size() * sizeof(set[0]);
  for (const Profile::Sample& sample : profile.samples) {
    bytes += sample.moments.size() * sizeof(Profile::Moment);
  }
  return bytes;
}

void CopyHeader(const Profile& from, Profile& to) {
  to.default_type = from.default_type;
  to.period_type = from.period_type;
  to.period = from.period;
  to.start_unix_ns = from.start_unix_ns;
  to.duration_ns = from.duration_ns;
  to.has_all_moments = from.has_all_moments;
  to.recorded_ns = from.recorded_ns;
  to.comments = from.comments;
  to.omissions = from.omissions;
  to.label_types = from.label_types;
}

}  // namespace everflame
