// Slips on the command line, and files that other tools wrote.
#include <gmock/gmock.h>

#include "tests/integration/support/recording.h"

namespace everflame::test {
namespace {

class Mistakes : public ScratchTest {
 protected:
  static void ExpectMessage(const std::string& command, int status, const std::string& pattern) {
    const Outcome outcome = Shell(command);
    EXPECT_EQ(outcome.status, status) << command << "\n" << outcome.err;
    EXPECT_THAT(outcome.err, testing::ContainsRegex(pattern)) << command;
  }

  // Runs the command that ends the message about this file, and reads what that wrote.
  static std::string FollowAdvice(const std::string& file, const std::string& format) {
    const Outcome refusal = Shell("everflame report '" + file + "' 2>&1");
    EXPECT_EQ(refusal.status, 1);
    EXPECT_THAT(refusal.out, testing::HasSubstr(format));
    const std::string advice = refusal.out.substr(refusal.out.find("with: ") + 6);
    Output("rm -f out.*; " + advice);
    return Output("everflame convert out.* -o -");
  }
};

TEST_F(Mistakes, InWordsGetTheNearestName) {
  EXPECT_EQ(Output("everflame help"), Output("everflame --help"));
  EXPECT_EQ(Output("everflame help record"), Output("everflame record --help"));
  ExpectMessage("everflame recrod -p 1", 2, "did you mean 'record'");
  ExpectMessage("everflame help recrod", 2, "did you mean 'record'");
  ExpectMessage("everflame profile.pb.gz", 2, "the commands are record, convert");
  ExpectMessage("everflame -a record", 2, "-a must follow a command");
  ExpectMessage("everflame record --durration 5s -- true", 2, "did you mean --duration");
  ExpectMessage("everflame record -duration 5s -- true", 2, "did you mean --duration");
  ExpectMessage("everflame convert a --ouput=b.html", 2, "did you mean --output");
  ExpectMessage("everflame report a -o b.html", 2, "no option -o; it is for record, convert");
  ExpectMessage("everflame record ls -l", 2, "everflame record -- ls -l;");
  ExpectMessage("everflame record -F 9 ls -d", 2, "everflame record -F 9 -- ls -d;");
  ExpectMessage("everflame top ls -l", 2, "everflame top -- ls -l;");
  ExpectMessage("everflame record 4242", 2, "use -p 4242");
}

TEST_F(Mistakes, InASelectorListTheLabelsAndChangeNoFile) {
  Output("everflame record -o a.pb.gz -- twin_a 0.2 && cp a.pb.gz copy");

  for (const std::string command : {"convert a.pb.gz -o a.pb.gz", "diff a.pb.gz copy -o a.pb.gz",
                                    "report a.pb.gz", "top a.pb.gz"}) {
    const std::string start = "everflame " + command + " --selector ";
    ExpectMessage(start + R"('{thraed="x"}')", 1, "did you mean 'thread'.*labels are .*process");
    ExpectMessage(start + R"('{thraed!="x"}')", 1, "no label 'thraed'");
    ExpectMessage(start + R"('{thread="x"}')", 1, "values of thread are .*twin_a.*labels are");
  }
  ExpectMessage(R"(everflame top --once --selector '{thread="x"}' -- twin_a 0.1)", 1, "twin_a");
  Output("cmp a.pb.gz copy");
  EXPECT_EQ(Output(R"(everflame convert a.pb.gz --selector '{pod!="x"}' -o -)"),
            Output("everflame convert a.pb.gz -o -"));
}

TEST_F(Mistakes, InASelectorDoNotLoseARecording) {
  const std::string record = "echo old >a.pb.gz; TMPDIR=. everflame record -o a.pb.gz ";
  ExpectMessage(record + R"(--selector '{thraed="x"}' -- touch ran)", 2, "did you mean 'thread'");
  ExpectMessage(record + "--by thraed -- touch ran", 2, "did you mean 'thread'");
  EXPECT_FALSE(std::filesystem::exists("ran"));

  ExpectMessage(record + R"(--selector '{process="twin_b"}' -- twin_a 0.2)", 1, "twin_a.*safe in");

  EXPECT_EQ(Output("cat a.pb.gz && mv everflame-*/profile.pb.gz saved"), "old\n");
  EXPECT_GT(Samples::Load("saved").Under("spin_a").cpu(), 0);
}

TEST_F(Mistakes, InAQuerysSelectorListTheAgentsLabels) {
  const Job agent(kInNewPidNamespace + "everflame agent --listen 127.0.0.1:0 --window 200ms");
  const std::string query =
      "everflame query -o a.folded --type wall --agent " + agent.Await("listening on (\\S+)");
  ASSERT_TRUE(Eventually([&] { return Shell(query + " && test -s a.folded").status == 0; }));

  Output("echo old >a.folded");
  ExpectMessage(query + R"( --selector '{thraed="x"}')", 1, "did you mean 'thread'");
  ExpectMessage(query + R"( --selector '{process="x"}')", 1, "values of process are .*everflame");
  ExpectMessage(query + " --to now-1h", 1, "nothing was written");
  EXPECT_EQ(Output("cat a.folded"), "old\n");
}

TEST_F(Mistakes, TooLittleMemoryGetsAMessage) {
  ExpectMessage("truncate -s 500M big; ulimit -v 400000; everflame report big", 1,
                "big: too little memory");
}

TEST_F(Mistakes, InFoldedTextAreSaidAloudAndFractionsKeepTheirValues) {
  Output(
      R"(printf 'main;a 31.0\nDone.\nmain;b 0.5\n# duration: 9000\n' >halves; echo 'main;a 2' >whole)");

  ExpectMessage("everflame report halves", 0, "halves: Skipped 1 line.*line 2");
  EXPECT_EQ(Output("everflame report halves --json | jq '.hotspots[0].total'"), "31.5\n");
  EXPECT_EQ(Output("everflame convert whole halves whole -o -"), "main;a 35\nmain;b 0.5\n");
  EXPECT_EQ(Output("everflame diff whole halves --json | jq -c '.total | [.before, .after]'"),
            "[2,31.5]\n");
}

TEST_F(Mistakes, AFoldedDiffIsReadAsAComparison) {
  Output("echo 'main;a 10' >a; echo 'main;a 40' >b; everflame diff a b -o x.folded");

  ExpectMessage("everflame report x.folded", 0, "comparison");
  EXPECT_EQ(Output("everflame convert x.folded --type before -o -"), "main;a 10\n");
  ExpectMessage("everflame convert x.folded a -o -", 1, "comparison cannot be merged");
}

TEST_F(Mistakes, FoldedCountsAreNotAddedToPprofs) {
  Output("everflame record -o a.pb.gz -o a.folded -- twin_a 0.2");

  ExpectMessage("everflame convert a.folded a.pb.gz -o -", 1, "convert a.pb.gz --type");
  ExpectMessage("everflame convert a.pb.gz a.folded -o -", 1, "convert a.pb.gz --type");
}

TEST_F(Mistakes, ADifferenceFromPprofKeepsPprofsTotals) {
  Output(R"(printf 'main;up 10\nmain;down 50\n' | everflame convert - -o before.pb.gz
            printf 'main;up 40\nmain;down 5\n' | everflame convert - -o after.pb.gz)");

  for (const std::string option : {"-base", "-diff_base"}) {
    Output("pprof -symbolize=none -proto " + option + " before.pb.gz after.pb.gz >d.pb.gz");

    EXPECT_EQ(Output("everflame convert d.pb.gz -o again.pb.gz -o -"),
              "main;down -45\nmain;up 30\n");
    EXPECT_EQ(Output("pprof -symbolize=none -top again.pb.gz"),
              Output("pprof -symbolize=none -top d.pb.gz"));
    EXPECT_EQ(Output("everflame report d.pb.gz --json | jq '.hotspots[0].total == 30'"), "true\n");
    for (const std::string command : {"top d.pb.gz", "convert d.pb.gz -o d.html"}) {
      ExpectMessage("everflame " + command, 0, R"(samples -15 \(\+30, -45\))");
    }
  }
}

TEST_F(Mistakes, OtherFormatsGetACommandThatConvertsThem) {
  Output(R"(perf record -q -N -B --no-bpf-event -e cpu-clock -g -o 'my perf.data' -- twin_a 0.2
    perf script -i 'my perf.data' >script.txt
    node --cpu-prof --cpu-prof-name=a.cpuprofile -e '(function spin() {
      for (const end = Date.now() + 200; Date.now() < end;); })()'
    printf 'main;a 3\nmain;b 2;c 4\n' | everflame convert - -o a.speedscope.json -o a.html)");

  EXPECT_THAT(FollowAdvice("my perf.data", "perf.data file"), testing::HasSubstr("spin_a"));
  EXPECT_THAT(FollowAdvice("a.cpuprofile", "V8 .cpuprofile"), testing::HasSubstr(";spin"));
  EXPECT_EQ(FollowAdvice("a.speedscope.json", "speedscope file"), "main;a 3\nmain;b 2;c 4\n");
  ExpectMessage("everflame report script.txt", 1, "perf script.*stackcollapse-perf.pl script.txt");
  ExpectMessage("everflame report a.html", 1, "HTML page");
}

}  // namespace
}  // namespace everflame::test
