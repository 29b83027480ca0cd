#include "userspace/metadata/kubernetes/json_splitter.h"

#include <gmock/gmock.h>

namespace everflame {
namespace {

TEST(JsonSplitter, FindsTheSameItemsWhereverTheStreamIsCut) {
  const std::string first = R"({"a":"}]\"{","b":[{}]})";
  const std::string second = R"({"c":"\\"})";
  const std::string list = R"({"metadata":{"x":"[{"},"items":[)" + first + ", " + second + "]}";
  for (size_t cut = 0; cut <= list.size(); ++cut) {
    std::vector<std::string> items;
    JsonSplitter splitter(2, [&](std::string_view item) { items.emplace_back(item); });
    splitter.Feed(list.substr(0, cut));
    splitter.Feed(list.substr(cut));
    EXPECT_THAT(items, testing::ElementsAre(first, second)) << cut;
    EXPECT_EQ(splitter.rest(), R"({"metadata":{"x":"[{"},"items":[0, 0]})");
  }
}

TEST(JsonSplitter, LosesOnlyTheObjectThatIsTooLargeOrUnfinished) {
  std::vector<std::string> events;
  JsonSplitter splitter(0, [&](std::string_view event) { events.emplace_back(event); });
  splitter.Feed("{}\n{\"" + std::string(JsonSplitter::kMaxObjectBytes, 'x') + "\":1}\n{ }\n{\"a");
  EXPECT_THAT(events, testing::ElementsAre("{}", "", "{ }"));
}

}  // namespace
}  // namespace everflame
