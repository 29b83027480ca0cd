// `top` in a real terminal, which is tmux, and in a pipe.
#include <gmock/gmock.h>
#include <re2/re2.h>

#include <fstream>

#include "tests/integration/support/recording.h"

namespace everflame::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

class TopInTmux : public ScratchTest {
 protected:
  // The server and its shell are in a PID namespace that ends with the test.
  void SetUp() override {
    ScratchTest::SetUp();
    server_.emplace(kInNewPidNamespace + "env LC_ALL=C.UTF-8 tmux -S socket -f /dev/null -D");
    ASSERT_TRUE(Eventually([] { return Shell("test -S socket").status == 0; }));
    Tmux("new-session -d -x 100 -y 20 env PS1=ready: HISTFILE= bash --norc");
    ASSERT_TRUE(Shows("ready:"));
  }

  static std::string Tmux(const std::string& command) {
    return Output("tmux -u -S socket " + command);
  }
  static void Press(const std::string& keys) { Tmux("send-keys " + keys); }
  static void Enter(const std::string& line) { Press("'" + line + "' Enter"); }

  static testing::AssertionResult Shows(const std::string& pattern) {
    std::string screen;
    if (Eventually([&] { return RE2::PartialMatch(screen = Tmux("capture-pane -p"), pattern); })) {
      return testing::AssertionSuccess();
    }
    return testing::AssertionFailure() << "no " << pattern << " in\n" << screen;
  }

  static std::string Modes() {
    return Tmux("display -p '#{alternate_on}#{cursor_flag}#{wrap_flag}'");
  }

  std::optional<Job> server_;
};

TEST_F(TopInTmux, ShowsLiveFunctionsCallersThreadsAndWaits) {
  Enter("pipeline 100000 20 & sleep 300 & everflame top --interval 200ms");

  ASSERT_TRUE(Shows(R"(all processes(?s:.*)FUNCTION\n.* checksum\n)"));
  Press("/ checks Enter Enter");
  ASSERT_TRUE(Shows(R"(Callers of checksum.*\n.*\n100.0% .* respond\n)"));
  Press("2");
  ASSERT_TRUE(Shows(R"(running +pipeline \(\d+\))"));
  Press("3 o");
  ASSERT_TRUE(Shows(R"(offcpu(?s:.*) sleep +clock_nanosleep)"));
  Press("p");
  ASSERT_TRUE(Shows(R"(\[paused\])"));
  Tmux("resize-window -x 60 -y 9");
  ASSERT_TRUE(Shows(R"(^everflame top(?:.*\n){8}q quit)"));
  Press("q");
  Enter("echo status $?");
  ASSERT_TRUE(Shows("status 0"));
}

TEST_F(TopInTmux, KeepsEscapesAsTextAndWideNamesInTheirLine) {
  std::string wide;
  for (int i = 0; i < 60; ++i) wide += "語";
  std::ofstream("names") << "main;\x1b[2J\x1b[?1049l<b>\xff 9\nmain;" << wide << "end 5\n";

  Enter("everflame top - < names");

  ASSERT_TRUE(Shows(R"(\\x1b\[2J\\x1b\[\?1049l<b>\x{fffd}\n.*語\.\.\.語+end\n.* main\n)"));
  EXPECT_EQ(Modes(), "100\n");
}

TEST_F(TopInTmux, KeepsTheTableOfACommandThatExitedAndGivesItsStatus) {
  Enter(R"(everflame top -F 999 -- sh -c "pipeline 50 20; exit 7"; echo status $?)");

  ASSERT_TRUE(Shows(R"(sh  \[exited\](?s:.*) checksum\n)"));
  Press("q");
  ASSERT_TRUE(Shows("status 7"));
}

TEST_F(TopInTmux, KeepsEscapesInALiveThreadsNameAsText) {
  std::ofstream("run") << R"(printf '\e[?1049l<b>' > /proc/$$/comm; while :; do :; done)";

  Enter("everflame top --interval 200ms --show threads -- bash run");

  ASSERT_TRUE(Shows(R"(running .*\\x1b\[\?1049l<b>)"));
  Press("Enter");
  ASSERT_TRUE(Shows(R"(Functions in .*\\x1b\[\?1049l<b>)"));
  EXPECT_EQ(Modes(), "100\n");
}

TEST_F(TopInTmux, GivesTheTerminalBackHoweverItEnds) {
  // A script, because an interactive shell would repair the modes itself.
  std::ofstream("names") << "main 1\n";
  std::ofstream("run") << "trap : INT QUIT; ulimit -c 0; modes=$(stty -g); everflame top names\n"
                          "[ $modes = $(stty -g) ] && echo restored $1\n";
  int round = 0;
  for (const char* keys : {"q", "C-c", "'C-\\'"}) {
    Enter("clear; bash run " + std::to_string(++round));
    ASSERT_TRUE(Shows("q quit"));
    Press(keys);
    ASSERT_TRUE(Shows("restored " + std::to_string(round)));
    EXPECT_EQ(Modes(), "011\n");
  }

  Enter("clear; everflame top names");
  ASSERT_TRUE(Shows("q quit"));
  Press("C-z");
  ASSERT_TRUE(Shows("Stopped"));
  EXPECT_EQ(Modes(), "011\n");
  Enter("fg");
  ASSERT_TRUE(Shows("q quit"));
  Press("?");
  ASSERT_TRUE(Shows("Any key goes back"));
}

class TopInAPipe : public ScratchTest {};

TEST_F(TopInAPipe, PrintsOneTableForACommand) {
  const std::string table = Output("everflame top --once -F 999 -- pipeline 150 20");

  EXPECT_THAT(table, ContainsRegex("FUNCTION\n[^\n]* checksum\n"));
  EXPECT_THAT(table, Not(HasSubstr("\x1b")));
}

TEST_F(TopInAPipe, RepeatsUntilNobodyReads) {
  const Job sleeper("sleep 300");

  EXPECT_THAT(
      Output("set -o pipefail; everflame top --interval 100ms --type wall --show threads -p " +
             std::to_string(sleeper.pid()) + " | grep -m 3 -c '^Threads, wall'"),
      "3\n");
}

TEST_F(TopInAPipe, ReadsAFileAndRefusesWrongUsage) {
  std::ofstream("file") << "main;a;copy 30\nmain;b;copy 10\n";

  EXPECT_THAT(Output("everflame top file --callers copy"), ContainsRegex("75.0% +30 [^\n]* a\n"));
  EXPECT_THAT(Output("everflame top file --callers cop"), HasSubstr("exactly this name"));
  EXPECT_EQ(Shell("everflame top missing").status, 1);
  EXPECT_THAT(Shell("everflame top 4242").err, HasSubstr("-p 4242"));
  for (const std::string wrong : {"-p $$", "--show all", "--type wall", "--rows -1"}) {
    EXPECT_EQ(Shell("everflame top file " + wrong).status, 2) << wrong;
  }
}

}  // namespace
}  // namespace everflame::test
