#include "tests/unit/profile/test_profiles.h"
#include "userspace/render/columns.h"
#include "userspace/render/top_screen.h"
#include "userspace/render/top_text.h"

namespace everflame {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

constexpr int64_t kS = 1'000'000'000;

Profile Server(int64_t parse_seconds = 5) {
  const std::map<std::string, std::string> worker = {
      {"process", "db"}, {"thread", "worker"}, {"tid", "7"}, {"state", "running"}};
  const std::map<std::string, std::string> flusher = {{"process", "db"},
                                                      {"thread", "flusher"},
                                                      {"tid", "8"},
                                                      {"state", "disk"},
                                                      {"syscall", "fsync"}};
  Profile profile = MakeProfile({{"main;serve;parse;parse", {parse_seconds * kS, 0}, worker},
                                 {"main;serve;copy", {3 * kS, 0}, worker},
                                 {"main;load;copy", {2 * kS, 0}, worker},
                                 {"flush;fsync;io_schedule@[kernel]", {0, 4 * kS}, flusher}});
  profile.duration_ns = 10 * kS;
  return profile;
}

std::vector<std::string> Rows(size_t type, const TopQuery& query) {
  std::vector<std::string> rows;
  for (const TopTable::Row& row : BuildTopTable(Server(), type, query).rows) {
    rows.push_back(fmt::format("{} {:g} {:g}", row.name, row.self / kS, row.total / kS));
  }
  return rows;
}

TEST(TopTable, ListsSelfAndTotalWithRecursionOnce) {
  EXPECT_THAT(Rows(0, {}),
              ElementsAre("copy 5 5", "parse 5 5", "main 0 10", "serve 0 8", "load 0 2"));
  EXPECT_THAT(Rows(0, {.filter = "A", .by_total = true}),
              ElementsAre("main 0 10", "parse 5 5", "load 0 2"));
}

TEST(TopTable, GivesAWaitToTheFunctionThatEnteredTheKernel) {
  EXPECT_THAT(Rows(1, {}), ElementsAre("fsync 4 4", "flush 0 4", "io_schedule 0 4"));
}

TEST(TopTable, ListsCallersThreadsAndSyscalls) {
  EXPECT_THAT(Rows(0, {.callers_of = {"copy"}}), ElementsAre("serve 3 3", "load 2 2"));
  EXPECT_THAT(Rows(0, {.callers_of = {"copy", "serve"}}), ElementsAre("main 3 3"));
  EXPECT_THAT(Rows(0, {.callers_of = {"parse"}}), ElementsAre("serve 5 5"));
  EXPECT_THAT(Rows(0, {.subject = TopQuery::Subject::kThreads}),
              ElementsAre("db: worker (7) 10 10"));
  EXPECT_THAT(Rows(1, {.subject = TopQuery::Subject::kSyscalls}), ElementsAre("fsync 4 4"));
}

TEST(TopTable, ShowsAnotherProfilersUnitOfTimeAsTime) {
  Profile profile = MakeProfile({{"main", {1500}, {{"thread", "io"}}}}, {{"wall", "milliseconds"}});
  profile.duration_ns = 3 * kS;
  const TopQuery query{.subject = TopQuery::Subject::kThreads};
  const TopTable table = BuildTopTable(profile, 0, query);

  EXPECT_THAT(TopText(profile, 0, query, table).Plain(1), ContainsRegex("1.50 s +50.0% "));
}

TEST(TopTable, NamesTheFileThatHasMostOfARowsTime) {
  const Profile profile = MakeProfile({{"main@/bin/sh;wait", {1, 0}},
                                       {"main@/bin/db;parse", {5, 0}},
                                       {"main@/bin/cat;read", {2, 0}}});
  const auto first_file = [&](const TopQuery& query) {
    return BuildTopTable(profile, 0, query).rows.at(0).detail;
  };

  EXPECT_EQ(first_file({.filter = "main"}), "db");
  EXPECT_EQ(first_file({.callers_of = {"read"}}), "cat");
}

class TopKeys : public testing::Test {
 protected:
  TopKeys() { Show(Server()); }

  void Show(Profile profile) { screen_.SetProfile(std::make_shared<Profile>(std::move(profile))); }

  // The screen afterwards, with '>' before the selected row.
  std::string Type(std::string input, size_t rows = 12, size_t columns = 100) {
    for (const std::string& key : TakeKeys(input, true)) EXPECT_TRUE(screen_.Press(key));
    std::string text;
    for (const auto& [line, style] : screen_.Draw(columns, rows)) {
      text += (style == TopScreen::Line::Style::kInverse ? ">" : "") + line + "\n";
    }
    return text;
  }

  static auto Selects(const std::string& name) { return ContainsRegex(">[^\n]* " + name + " "); }

  TopScreen screen_{"db", "", {}};
};

TEST_F(TopKeys, OpenCallersAndGoBack) {
  EXPECT_THAT(Type("\r"), AllOf(HasSubstr("Callers of copy"), Selects("serve")));
  EXPECT_THAT(Type("\x1b[B\x1b[C"), HasSubstr("Callers of load on the way to copy, cpu: 2.00 s"));
  EXPECT_THAT(Type("\x1b"), Selects("load"));
  EXPECT_FALSE(screen_.Press("q"));
}

TEST_F(TopKeys, OpenTheFunctionsOfAThread) {
  EXPECT_THAT(Type("2"), ContainsRegex("100.0%  running +db: worker"));
  EXPECT_THAT(Type("o"), ContainsRegex("40.0%  disk +db: flusher"));
  EXPECT_THAT(Type("\r"), AllOf(HasSubstr("Functions in db: flusher (8)"), Selects("fsync")));
}

TEST_F(TopKeys, TypeAFilterInWhichLettersAreNoCommands) {
  EXPECT_THAT(Type("/qé"), HasSubstr("No name matches"));
  EXPECT_THAT(Type("\x7f\x7fpa\r"), AllOf(Selects("parse"), Not(HasSubstr("copy"))));
  EXPECT_THAT(Type("\x1b"), HasSubstr("copy"));
}

TEST_F(TopKeys, TheSelectionFollowsItsRowAndPauseHoldsTheTable) {
  EXPECT_THAT(Type("jp"), AllOf(Selects("parse"), HasSubstr("[paused]")));
  Show(Server(20));
  EXPECT_THAT(Type("s"), HasSubstr("cpu: 10.00 s"));
  EXPECT_THAT(Type("p"), AllOf(HasSubstr("cpu: 25.00 s"), Selects("parse")));
}

TEST_F(TopKeys, ScrollToKeepTheSelectionInView) {
  EXPECT_THAT(Type("\x1b[F", 6), AllOf(Selects("load"), Not(HasSubstr("copy"))));
}

TEST_F(TopKeys, EightyColumnsHoldALongNameAndTheWholeFooter) {
  const std::string name = "org.example.storage.SegmentReader.readHeader";
  Show(MakeProfile({{"main;" + name, {kS, 0}}}));

  EXPECT_THAT(Type("", 12, 80), AllOf(HasSubstr(">100.0% 100.0%  "), HasSubstr(name)));
  EXPECT_THAT(Type("\r", 12, 80), ContainsRegex("Esc back +\n$"));
}

TEST_F(TopKeys, AnyInputAndSizeGiveAFullPrintableScreen) {
  std::mt19937 random(1);
  const char* pieces[] = {"\r", "\x1b", "\x1b[", "B", "6~", "/", "\t", "o", "p", "\xe4", "?", "j"};
  for (uint32_t step = 0; step < 400; ++step) {
    if (step % 20 == 0) Show(RandomProfile(step));
    std::string input = pieces[random() % std::size(pieces)];
    input += pieces[random() % std::size(pieces)];
    for (const std::string& key : TakeKeys(input, true)) screen_.Press(key);
    const size_t columns = random() % 90;
    const size_t rows = random() % 8;
    const std::vector<TopScreen::Line> lines = screen_.Draw(columns, rows);
    ASSERT_EQ(lines.size(), rows);
    for (const TopScreen::Line& line : lines) {
      ASSERT_EQ(ToPrintable(line.text), line.text);
      const auto starts_character = [](char byte) { return (byte & 0xc0) != 0x80; };
      ASSERT_EQ(std::ranges::count_if(line.text, starts_character),
                static_cast<ptrdiff_t>(columns));
    }
  }
}

TEST(TakeKeys, WaitsForTheRestOfASequence) {
  std::string input = "a\x1b[";
  EXPECT_THAT(TakeKeys(input, false), ElementsAre("a"));
  input += "5~\x1bOA\x1b[15~\x1b";
  EXPECT_THAT(TakeKeys(input, false), ElementsAre("page up", "up"));
  EXPECT_THAT(TakeKeys(input, true), ElementsAre("escape"));
}

TEST(Columns, CountWideAndCombiningCharactersAndSpellOutTheRest) {
  EXPECT_EQ(FitToColumns("日本語", 5), "日本 ");
  EXPECT_EQ(FitToColumns("e\u0301", 2), "e\u0301 ");
  EXPECT_EQ(ShortenToColumns("\x1b\xff\u202e", 40), "\\x1b\uFFFD\\u202e");
  EXPECT_EQ(ShortenToColumns("org.example.Parser.next", 15), "org....ser.next");
}

}  // namespace
}  // namespace everflame
