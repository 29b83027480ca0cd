// Threads that are held up from outside, or by a class's initialiser, are not idle.
#include <gmock/gmock.h>

#include "tests/integration/support/jvms.h"
#include "tests/integration/support/recording.h"

namespace everflame::test {
namespace {

std::string AskReport(const std::string& filter) {
  return Output("everflame report --json recorded.pb.gz | jq -j '" + filter + "'");
}

class Stops : public ScratchTest {
 protected:
  static void ExpectStopped(const Recording& run, const std::string& process) {
    SCOPED_TRACE(process);
    const Samples own = run.samples.With("process", process);
    const Samples stopped = own.With("state", "stopped").Under(process).Complete();
    EXPECT_TRUE(run.Near(stopped.offcpu(), run.Truth("stopped"), 0.1)) << own;
    const std::string of_process = "select(.process == \"" + process + "\")";
    EXPECT_EQ(AskReport("[.findings[] | " + of_process + "][0].kind"), "stopped");
    const std::string seconds =
        AskReport(".processes[] | " + of_process + ".state_seconds.stopped // 0");
    EXPECT_TRUE(run.Near(std::stod(seconds), run.Truth("stopped"), 0.1));
  }

  static void ExpectBothStopped(const Recording& run) {
    ExpectStopped(run, "spinner");
    ExpectStopped(run, "sleeper");
    EXPECT_GT(run.samples.With("process", "sleeper").With("state", "sleep").offcpu(), 0.3);
  }

  static Recording RecordFrozen(const std::string& mount, const std::string& control) {
    const std::string cgroup = mount + "/everflame-test-" + std::to_string(getpid());
    Output("mkdir " + cgroup);
    Recording run = Record("-- stops " + cgroup + " " + control);
    EXPECT_TRUE(Eventually([&] { return Shell("rmdir " + cgroup).status == 0; }));
    return run;
  }

  static std::string FindMount(const std::string& filter) {
    return Shell("findmnt -nf -o TARGET " + filter + " | tr -d '\\n'").out;
  }
};

TEST_F(Stops, ByASignalAreFound) {
  ExpectBothStopped(Record("-- stops signal"));

  EXPECT_THAT(Output("everflame report recorded.pb.gz"), testing::HasSubstr("stopped in spinner"));
}

TEST_F(Stops, ByATracerAreFound) { ExpectBothStopped(Record("-- stops ptrace")); }

TEST_F(Stops, ByTheFreezerAreFound) {
  ExpectBothStopped(RecordFrozen(FindMount("-t cgroup2"), "cgroup.freeze 1 0"));
}

TEST_F(Stops, ByTheOldFreezerAreFound) {
  const std::string mount = FindMount("-t cgroup -O freezer");
  if (mount.empty()) GTEST_SKIP() << "the freezer of cgroup v1 is not mounted";

  ExpectStopped(RecordFrozen(mount, "freezer.state FROZEN THAWED"), "spinner");
}

using JavaInitialisers = JdkTest;

TEST_P(JavaInitialisers, ThatNeedEachOtherWaitForALock) {
  const Recording run = Record("-- " + Java(GetParam()) + "Initialisers");

  for (const char* thread : {"schema", "dialect"}) {
    const Samples own = run.samples.With("thread", thread);
    const Samples locked = own.With("state", "lock").Matching("<clinit>");
    EXPECT_TRUE(run.Near(locked.offcpu(), run.Truth("deadlocked"), 0.25)) << own;
  }
  const Samples listener = run.samples.With("thread", "listener");
  EXPECT_GT(listener.With("state", "idle").offcpu(), 0.75 * run.Truth("deadlocked")) << listener;
  EXPECT_THAT(AskReport(".findings[0] | .kind, \" \", .summary"),
              testing::ContainsRegex(R"(^(stuck|lock) .*for a lock.*(Schema|Dialect)\.<clinit>)"));
}

INSTANTIATE_TEST_SUITE_P(Jdk, JavaInitialisers, EveryJdk(), testing::PrintToStringParamName());

}  // namespace
}  // namespace everflame::test
