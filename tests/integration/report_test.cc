// Reports on real programs, each of which has one planted fault or none.
#include <gmock/gmock.h>

#include <fstream>

#include "tests/integration/support/jvms.h"
#include "tests/integration/support/recording.h"

namespace everflame::test {
namespace {

using testing::HasSubstr;

class Reports : public ScratchTest {
 protected:
  // A busy machine would starve the workload, and that would rightly be the finding. So both it and
  // the profiler run ahead of others, both within its session and among sessions.
  void SetUp() override {
    ScratchTest::SetUp();
    std::ofstream("ahead") << "echo -20 2>/dev/null >/proc/self/autogroup; exec nice -n -20 \"$@\"";
  }

  void RecordPlanted(const std::string& command, const std::string& options = "") {
    run_ = RecordWith("setsid -w sh ahead everflame record -o recorded.pb.gz " + options + " -- " +
                      command);
    text_ = Output("everflame report recorded.pb.gz");
    Output("everflame report --json recorded.pb.gz >report.json");
  }

  static std::string Ask(const std::string& filter, const std::string& file = "report.json") {
    return Output("jq -j '" + filter + "' " + file);
  }

  // Where even the highest priority did not help, the profile must show it.
  bool Starved() const {
    return run_.samples.With("state", "runqueue").offcpu() > 0.6 * run_.samples.cpu();
  }

  void ExpectFirst(const std::string& kind, const std::string& thread, const std::string& frame) {
    SCOPED_TRACE(text_);
    const std::string skipped = Starved() && kind != "runqueue" ? "runqueue" : "";
    Output("jq '[.findings[] | select(.kind != \"" + skipped + "\")][0]' report.json >first.json");
    EXPECT_EQ(Ask(".kind", "first.json"), kind);
    EXPECT_EQ(Ask(".thread // \"\"", "first.json"), thread);
    EXPECT_THAT(Ask(".stack | join(\" \")", "first.json"), HasSubstr(frame));
    EXPECT_THAT(run_.err, HasSubstr(". " + kind + " in ")) << "record ends with the headlines";

    const Outcome evidence = Shell(
        "everflame convert recorded.pb.gz -o - --type $(jq -r .type first.json) "
        "--selector \"$(jq -r .selector first.json)\"");
    EXPECT_THAT(evidence.out, HasSubstr(frame)) << evidence.err;
  }

  void ExpectSeconds(const std::string& truth) const {
    EXPECT_TRUE(run_.Near(std::stod(Ask(".seconds", "first.json")), run_.Truth(truth), 0.2));
  }

  void ExpectNothing() const {
    const std::string kinds = Ask("[.findings[].kind] | join(\" \")");
    EXPECT_TRUE(kinds.empty() || (kinds == "runqueue" && Starved())) << text_;
  }

  Recording run_;
  std::string text_;
};

TEST_F(Reports, FindNothingInAHealthyProgram) {
  RecordPlanted("planted healthy");

  ExpectNothing();
  EXPECT_EQ(Ask(R"(.processes[0].groups[] | select(.name == "pool-*") |
                   [.threads, .idle_seconds > 10 * (.state_seconds | add // 0)] | tojson)"),
            "[20,true]");
}

TEST_F(Reports, FindNothingInAHealthyJvm) {
  RecordPlanted(Java(21) + "Planted healthy", "-e cpu,offcpu,alloc");

  ExpectNothing();
  EXPECT_EQ(Ask(R"(.processes[0].groups[] | select(.name == "pool-*-thread-*") | .threads)"), "16");
}

TEST_F(Reports, FindAPinnedThreadAndSpellOutItsName) {
  RecordPlanted("planted pinned_thread");

  ExpectFirst("pinned_thread", "indexer\x1b[2J", "rebuild_index");
  ExpectSeconds("pinned");
  EXPECT_THAT(text_, HasSubstr(R"("indexer\x1b[2J")"));
  EXPECT_THAT(text_ + run_.err, testing::Not(HasSubstr("\x1b")));
}

TEST_F(Reports, FindSkew) {
  RecordPlanted("planted skew");

  ExpectFirst("skew", "worker-2", "score_partition");
  ExpectSeconds("hot");
}

TEST_F(Reports, FindAContendedLock) {
  RecordPlanted("planted lock");

  ExpectFirst("lock", "worker-*", "update_account");
  ExpectSeconds("locked_out");
}

TEST_F(Reports, FindAStuckThread) {
  RecordPlanted("planted stuck");

  ExpectFirst("stuck", "closer", "close_books");
}

TEST_F(Reports, FindStarvation) {
  RecordPlanted("planted runqueue");

  ExpectFirst("runqueue", "", "crunch");
  ExpectSeconds("queued");
}

TEST_F(Reports, FindADominantSyscall) {
  RecordPlanted("planted syscall");

  ExpectFirst("syscall", "worker-*", "draw_lots");
  EXPECT_THAT(Ask(".summary", "first.json"), HasSubstr("system call read "));
}

TEST_F(Reports, FindGcPressure) {
  RecordPlanted(Java(21) + "-Xmx64m -XX:+UseSerialGC Planted gc", "-e cpu,offcpu,alloc");

  ExpectFirst("gc", "", "Planted.churnCache");
  ExpectSeconds("collecting");
}

TEST_F(Reports, FindJitPressure) {
  RecordPlanted(Java(21) + "-Xbatch Planted jit");

  ExpectFirst("jit", "", "CompileBroker::compiler_thread_loop");
}

TEST_F(Reports, FindADominantAllocationSite) {
  RecordPlanted(Java(21) + "-Xmx256m Planted allocation", "-e cpu,offcpu,alloc");

  ExpectFirst("allocation", "", "Planted.copyRequest");
  EXPECT_THAT(Ask(".summary", "first.json"), HasSubstr("byte[]"));
}

TEST_F(Reports, ComeFromAnAgentsHistoryAndCapturesAndPeriodically) {
  Job agent(kInNewPidNamespace +
            "bash -c '(while :; do planted stuck; done) >/dev/null & exec everflame agent -p $! "
            "--window 500ms --listen 127.0.0.1:0 --report-every 2s --report-file latest.json'");
  const std::string curl = "curl -sSg --noproxy '*' http://" +
                           agent.Await(R"(listening on http://(127\.0\.0\.1:\d+)\D)") + "/api/v1/";
  const auto finds_it = [](const std::string& command) {
    return Eventually([&] {
      return Shell(command + R"( | jq -e '.findings[] | select(.kind == "stuck")')").status == 0;
    });
  };
  const std::string capture =
      Output(curl + R"(captures -H 'Content-Type: application/json' -d '{"duration": "4s"}')" +
             " | jq -j .id");

  EXPECT_TRUE(finds_it("cat latest.json"));
  EXPECT_TRUE(finds_it(curl + "captures/" + capture + "/report"));
  EXPECT_TRUE(finds_it(curl + "report?from=now-4s"));
  EXPECT_THAT(Output(curl + R"('report?format=text&selector={thread="closer"}')"),
              HasSubstr("close_books"));
  EXPECT_THAT(Output(curl + "'report?format=text&to=now-1h'"),
              testing::StartsWith("The profile has no samples.\nNothing was recorded from"));
  EXPECT_THAT(Output(curl + "report?format=pprof"), HasSubstr("json or text"));
}

}  // namespace
}  // namespace everflame::test
