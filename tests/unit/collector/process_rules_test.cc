#include "userspace/targets/process_rules.h"

#include <gmock/gmock.h>

namespace everflame {
namespace {

using Decision = ProcessRules::Decision;

Decision VerdictOn(const ProcessRules& rules, const std::string& process,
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

  EXPECT_EQ(VerdictOn(rules, "a"), Decision::kIncluded);
  EXPECT_EQ(VerdictOn(rules, "b"), Decision::kIncluded);
  EXPECT_EQ(VerdictOn(rules, "ab"), Decision::kExcluded);
  EXPECT_EQ(VerdictOn(rules, "c"), Decision::kExcluded);
  EXPECT_EQ(VerdictOn({}, "c"), Decision::kIncluded);
}

TEST(ProcessRules, WaitForALabelOnlyIfItMatters) {
  const ProcessRules rules =
      ProcessRules::Parse({R"(process=~"a|b")", R"(service_name="S",process="c")"},
                          {R"(process="b",service_name="S")"}, {})
          .value();

  EXPECT_EQ(VerdictOn(rules, "a", std::nullopt), Decision::kIncluded);
  EXPECT_EQ(VerdictOn(rules, "b", std::nullopt), Decision::kUndecided);
  EXPECT_EQ(VerdictOn(rules, "c", std::nullopt), Decision::kUndecided);
  EXPECT_EQ(VerdictOn(rules, "d", std::nullopt), Decision::kExcluded);
}

TEST(ProcessRules, AreNarrowedButNeverWidened) {
  ProcessRules rules = ProcessRules::Parse({}, {R"(process="b")"}, {}).value();
  rules.Narrow(Selector::Parse(R"(process=~"a|b",thread="t")").value());

  EXPECT_EQ(VerdictOn(rules, "a"), Decision::kIncluded);
  EXPECT_EQ(VerdictOn(rules, "b"), Decision::kExcluded);
  EXPECT_EQ(VerdictOn(rules, "c"), Decision::kExcluded);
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
