#include "userspace/targets/process_rules.h"

#include <gmock/gmock.h>

namespace everflame {
namespace {

using Decision = ProcessRules::Decision;

Decision DecisionOn(const ProcessRules& rules, const std::string& process,
                    const std::optional<std::string>& service = "") {
  return rules.Decide([&](std::string_view label) {
    return label == "process" ? process : label == "service_name" ? service : "";
  });
}

TEST(ProcessRules, AdmitWhatMatchesAnyIncludeAndNoExclude) {
  const ProcessRules rules =
      ProcessRules::Parse({R"(process=~"a.*")", R"(process="b",team="x")", R"(team="y")"},
                          {R"(process="ab")"}, {{"team", "x"}})
          .value();

  EXPECT_EQ(DecisionOn(rules, "a"), Decision::kIncluded);
  EXPECT_EQ(DecisionOn(rules, "b"), Decision::kIncluded);
  EXPECT_EQ(DecisionOn(rules, "ab"), Decision::kExcluded);
  EXPECT_EQ(DecisionOn(rules, "c"), Decision::kExcluded);
  EXPECT_EQ(DecisionOn({}, "c"), Decision::kIncluded);
}

TEST(ProcessRules, WaitForALabelOnlyIfItMatters) {
  const ProcessRules rules =
      ProcessRules::Parse({R"(process=~"a|b")", R"(service_name="S",process="c")"},
                          {R"(process="b",service_name="S")"}, {})
          .value();

  EXPECT_EQ(DecisionOn(rules, "a", std::nullopt), Decision::kIncluded);
  EXPECT_EQ(DecisionOn(rules, "b", std::nullopt), Decision::kUndecided);
  EXPECT_EQ(DecisionOn(rules, "c", std::nullopt), Decision::kUndecided);
  EXPECT_EQ(DecisionOn(rules, "d", std::nullopt), Decision::kExcluded);
}

TEST(ProcessRules, AreNarrowedButNeverWidened) {
  ProcessRules rules = ProcessRules::Parse({}, {R"(process="b")"}, {}).value();
  rules.Narrow(Selector::Parse(R"(process=~"a|b",thread="t")").value());

  EXPECT_EQ(DecisionOn(rules, "a"), Decision::kIncluded);
  EXPECT_EQ(DecisionOn(rules, "b"), Decision::kExcluded);
  EXPECT_EQ(DecisionOn(rules, "c"), Decision::kExcluded);
}

TEST(ProcessRules, AreNotNarrowedByARuntimesLabels) {
  const std::vector<Profile::LabelType> declared = {
      {"span_id", Profile::LabelType::Scope::kSample},
      {"version", Profile::LabelType::Scope::kProcess}};
  ProcessRules rules;
  rules.Narrow(Selector::Parse(R"(span_id="7",version="5")").value(), declared);

  EXPECT_TRUE(rules.empty());
}

TEST(ProcessRules, RefuseWhatCannotSelectAProcess) {
  for (const auto& [selector, complaint] :
       std::map<std::string, std::string>{{R"(thread="t")", "--exclude: 'thread' differs within"},
                                          {R"(proces="t")", "'proces' is not a label"},
                                          {"{}", "is empty"},
                                          {"java", "the selector needs"}}) {
    EXPECT_THAT(Message(ProcessRules::Parse({}, {selector}, {}).status()),
                testing::HasSubstr(complaint));
  }
}

}  // namespace
}  // namespace everflame
