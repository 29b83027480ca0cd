#include "userspace/profile/codec/comments.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>

#include "userspace/base/clock.h"
#include "userspace/base/text.h"
#include "userspace/profile/codec/input_limits.h"
#include "userspace/profile/schema.h"

namespace everflame {
namespace {

// Files hold these words, so they must stay readable as they are.
constexpr std::pair<std::string_view, Omissions::Counts Omissions::*> kCountSubjects[] = {
    {"samples lost", &Omissions::lost_samples},
    {"discarded", &Omissions::discarded},
    {"discarded for the memory limit", &Omissions::shed},
    {"stacks truncated", &Omissions::truncated_stacks}};
constexpr std::string_view kSelectionLead = "This holds only the samples that match ";
constexpr std::string_view kMissingPeersLead = "These peers did not reply: ";
constexpr std::string_view kOlderMissingPeersLead = "Did not reply: ";
constexpr std::string_view kChildrenLead = "-p leaves out the children that were already running: ";
constexpr std::string_view kChildrenAdvice = "; add --children to include them";
constexpr std::string_view kDownsampledText =
    "Condensed to bound its size; totals are exact. Addresses and line numbers are gone, light "
    "stacks may end in [pruned], and light threads, processes and services may be pooled under "
    "names with * or [other]. A shorter range has more detail.";
constexpr std::string_view kLevelLead = "level: ";

bool TakeLead(std::string_view& text, std::string_view lead) {
  if (!text.starts_with(lead)) return false;
  text.remove_prefix(lead.size());
  return true;
}

std::optional<Omissions> ParseCount(const std::string& comment) {
  static const RE2 kCount(R"((?s)([a-z ]+) \((.*)\): (\d+))");
  std::string subject;
  std::string reason;
  int64_t count = 0;
  if (!RE2::FullMatch(comment, kCount, &subject, &reason, &count)) return std::nullopt;
  for (const auto& [known, counts] : kCountSubjects) {
    if (subject != known) continue;
    Omissions one;
    (one.*counts)[reason] = count;
    return one;
  }
  return std::nullopt;
}

std::optional<Omissions> ParseOmission(const std::string& comment) {
  std::string_view rest = comment;
  if (comment == kDownsampledText) return Omissions{.downsampled = true};
  if (TakeLead(rest, kSelectionLead)) return Omissions{.selections = {std::string(rest)}};
  if (TakeLead(rest, kChildrenLead)) {
    if (rest.ends_with(kChildrenAdvice)) rest.remove_suffix(kChildrenAdvice.size());
    return Omissions{.left_out_children = {std::string(rest)}};
  }
  if (TakeLead(rest, kMissingPeersLead) || TakeLead(rest, kOlderMissingPeersLead)) {
    Omissions peers;
    for (const std::string_view name : Split(rest, ',')) peers.missing_peers.emplace(Trim(name));
    return peers;
  }
  return ParseCount(comment);
}

bool ReadRecordedTime(const std::string& comment, Profile& profile) {
  static const RE2 kRecorded(R"((?s)recorded (\d{1,12}) ms: node=(.*?)(?: peer=(\S+))?)");
  int64_t ms = 0;
  Profile::Agent agent;
  if (!RE2::FullMatch(comment, kRecorded, &ms, &agent.node, &agent.peer)) return false;
  profile.recorded_ns[agent] = ms * kMillisecond;
  return true;
}

bool ReadLevel(std::string_view comment, Profile& profile) {
  const std::optional<size_t> type =
      TakeLead(comment, kLevelLead) ? profile.FindType(comment) : std::nullopt;
  if (type) profile.types[*type].is_level = true;
  return type.has_value();
}

bool ReadLabelType(const std::string& comment, Profile& profile) {
  static const RE2 kLabel(R"((?s)label \(scope (\w+), cardinality (\w+)\): (.+))");
  std::string scope;
  std::string cardinality;
  std::string name;
  if (!RE2::FullMatch(comment, kLabel, &scope, &cardinality, &name)) return false;
  const std::optional<Profile::LabelType> type = schema::ParseLabelType(name, scope, cardinality);
  return type && schema::AddLabelTypes({&*type, 1}, profile.label_types);
}

}  // namespace

std::vector<std::string> DescribeOmissions(const Omissions& omissions) {
  std::vector<std::string> lines;
  for (const std::string& condition : omissions.selections) {
    lines.push_back(std::string(kSelectionLead) + condition);
  }
  if (!omissions.missing_peers.empty()) {
    lines.push_back(
        fmt::format("{}{}", kMissingPeersLead, fmt::join(omissions.missing_peers, ", ")));
  }
  if (omissions.downsampled) lines.emplace_back(kDownsampledText);
  for (const auto& [subject, counts] : kCountSubjects) {
    for (const auto& [reason, count] : omissions.*counts) {
      lines.push_back(fmt::format("{} ({}): {}", subject, reason, count));
    }
  }
  for (const std::string& children : omissions.left_out_children) {
    lines.push_back(fmt::format("{}{}{}", kChildrenLead, children, kChildrenAdvice));
  }
  return lines;
}

std::vector<std::string> EncodeComments(const Profile& profile) {
  std::vector<std::string> comments = DescribeOmissions(profile.omissions);
  for (const Profile::ValueType& type : profile.types) {
    if (type.is_level) comments.push_back(std::string(kLevelLead) + StoreSafeName(type.name));
  }
  for (const auto& [name, scope, cardinality] : profile.label_types) {
    comments.push_back(fmt::format(
        "label (scope {}, cardinality {}): {}", schema::kScopeNames[static_cast<size_t>(scope)],
        schema::kCardinalityNames[static_cast<size_t>(cardinality)], name));
  }
  for (const auto& [agent, ns] : profile.recorded_ns) {
    if (std::abs(profile.duration_ns - ns) <= profile.duration_ns / 1000) continue;
    comments.push_back(fmt::format("recorded {} ms: node={}{}{}", ns / kMillisecond, agent.node,
                                   agent.peer.empty() ? "" : " peer=", agent.peer));
  }
  comments.insert(comments.end(), profile.comments.begin(), profile.comments.end());
  comments.resize(std::min(comments.size(), kMaxProfileComments));
  return comments;
}

void DecodeComments(Profile& profile) {
  std::erase_if(profile.comments, [&](const std::string& comment) {
    if (const std::optional<Omissions> omission = ParseOmission(comment)) {
      return profile.omissions.Add(*omission);
    }
    return ReadRecordedTime(comment, profile) || ReadLevel(comment, profile) ||
           ReadLabelType(comment, profile);
  });
}

std::string StoreSafeName(std::string name) {
  std::ranges::replace_if(name, [](char c) { return c == '-' || c == ':'; }, '_');
  return name;
}

}  // namespace everflame
