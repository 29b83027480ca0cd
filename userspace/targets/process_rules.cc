#include "userspace/targets/process_rules.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "userspace/profile/names.h"

namespace everflame {
namespace {

constexpr std::array kLabelsOfProcesses = {names::kProcess, names::kPid, names::kServiceName,
                                           names::kRuntime};

}  // namespace

absl::StatusOr<ProcessRules::Conditions> ProcessRules::ParseOne(const std::string& text) const {
  ASSIGN_OR_RETURN(const Selector selector, Selector::Parse(text));
  if (selector.empty()) {
    return InvalidInput(R"(the selector is empty; write it like {{process="nginx"}})");
  }
  std::vector<std::string_view> known(kLabelsOfProcesses.begin(), kLabelsOfProcesses.end());
  for (const auto& [key, value] : fixed_labels_) known.push_back(key);
  if (pods_) known.insert(known.end(), pods_->label_names().begin(), pods_->label_names().end());
  for (const Selector::Matcher& matcher : selector.matchers()) {
    if (std::ranges::count(known, matcher.label) != 0) continue;
    return InvalidInput("'{}' {}; processes are selected by {}", matcher.label,
                        schema::DescribeLabel(matcher.label).varies_within_process()
                            ? "differs within a process, so only a query can select by it"
                            : "is not a label",
                        fmt::join(known, ", "));
  }
  return selector.matchers();
}

absl::StatusOr<ProcessRules> ProcessRules::Parse(const std::vector<std::string>& include,
                                                 const std::vector<std::string>& exclude,
                                                 Labels fixed_labels,
                                                 std::shared_ptr<const PodDirectory> pods) {
  ProcessRules rules;
  rules.fixed_labels_ = std::move(fixed_labels);
  rules.pods_ = std::move(pods);
  const auto parse = [&rules](const char* option, const std::vector<std::string>& texts,
                              std::vector<Conditions>& parsed) {
    if (texts.size() > kMaxSelectors) {
      return InvalidInput(R"({}: more than {} selectors; join some with =~"a|b")", option,
                          kMaxSelectors);
    }
    for (const std::string& text : texts) {
      absl::StatusOr<Conditions> conditions = rules.ParseOne(text);
      if (!conditions.ok()) return InvalidInput("{}: {}", option, Message(conditions.status()));
      parsed.push_back(*std::move(conditions));
    }
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(parse("--include", include, rules.include_));
  RETURN_IF_ERROR(parse("--exclude", exclude, rules.exclude_));
  return rules;
}

void ProcessRules::Narrow(const Selector& selector, schema::DeclaredLabels declared) {
  for (const Selector::Matcher& matcher : selector.matchers()) {
    // Whatever their scope, a runtime puts its labels on samples, which the kernel has yet to take.
    const bool is_of_runtime =
        std::ranges::count(declared, matcher.label, &Profile::LabelType::name) != 0;
    if (!is_of_runtime && !schema::DescribeLabel(matcher.label).varies_within_process())
      required_.push_back(matcher);
  }
}

bool ProcessRules::Mention(std::string_view label) const {
  const auto mentions = [label](const Conditions& conditions) {
    return std::ranges::count(conditions, label, &Selector::Matcher::label) != 0;
  };
  return mentions(required_) || std::ranges::any_of(include_, mentions) ||
         std::ranges::any_of(exclude_, mentions);
}

// Decisions are ordered from no through maybe to yes, so "and" is their least and "or" their
// greatest.
ProcessRules::Decision ProcessRules::Match(const Conditions& conditions, LabelReader label) const {
  Decision all = Decision::kIncluded;
  for (const Selector::Matcher& matcher : conditions) {
    const auto fixed = fixed_labels_.find(matcher.label);
    const std::optional<std::string> value =
        fixed == fixed_labels_.end() ? label(matcher.label) : fixed->second;
    if (!value) all = Decision::kUndecided;
    if (value && !matcher.Matches(*value)) return Decision::kExcluded;
  }
  return all;
}

ProcessRules::Decision ProcessRules::Decide(LabelReader label) const {
  const auto match_any = [&](const std::vector<Conditions>& selectors) {
    Decision any = Decision::kExcluded;
    for (const Conditions& conditions : selectors) any = std::max(any, Match(conditions, label));
    return any;
  };
  const Decision unwanted = match_any(exclude_);
  if (unwanted == Decision::kIncluded) return Decision::kExcluded;
  return std::min({Match(required_, label),
                   include_.empty() ? Decision::kIncluded : match_any(include_),
                   unwanted == Decision::kUndecided ? unwanted : Decision::kIncluded});
}

}  // namespace everflame
