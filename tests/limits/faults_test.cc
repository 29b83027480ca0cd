// The real agent, while its targets' files, its clock and its own life go wrong.
#include <gmock/gmock.h>

#include <csignal>
#include <fstream>

#include "tests/integration/support/jvms.h"

namespace everflame::test {
namespace {

using testing::HasSubstr;

class Faults : public ScratchTest {
 protected:
  // Runs `before` and then the agent, in namespaces of their own. The agent is not their first
  // process, so the rest outlives it.
  void Start(const std::string& before, const std::string& launcher = "") {
    std::ofstream("launch")
        << "start() { \"$@\" >out & until [[ -s out ]]; do sleep 0.02; done; rm out; }\n"
        << before << '\n'
        << launcher
        << " everflame agent -F 99 --window 300ms --listen 127.0.0.1:0 --data-dir data &\n"
        << "wait $!; echo \"agent ended with $?\"; sleep 300";
    namespaces_ = std::make_unique<Job>(kInNewPidNamespace + "bash launch");
    address_ = namespaces_->Await(R"(listening on http://(127\.0\.0\.1:\d+)\D)");
  }

  // The PID of a process in those namespaces, as this one numbers it.
  pid_t PidOf(const std::string& name) const {
    return std::stoi(
        Output("pgrep -x -P $(pgrep -P " + std::to_string(namespaces_->pid()) + ") " + name));
  }

  std::string Get(const std::string& route) const {
    return "curl -sSfg -m 60 --noproxy '*' 'http://" + address_ + route + "'";
  }
  Recording Pull() const {
    return RecordWith(Get("/debug/pprof/wall?seconds=0.5") + " -o recorded.pb.gz");
  }

  // `strain steady` must have its names and all of its time.
  void ExpectSteadyProfile() const {
    const Recording run = Pull();
    const Samples steady = run.samples.With("process", "strain");
    EXPECT_TRUE(run.Near(steady.wall(), run.samples.duration(), 0.2)) << steady;
    EXPECT_GT(steady.Under("steady").Complete().wall(), 0.8 * steady.wall()) << steady;
  }

  std::unique_ptr<Job> namespaces_;
  std::string address_;
};

class HungMount : public Faults, public testing::WithParamInterface<std::string> {
 protected:
  void StartBeside(const std::string& victim) {
    std::ofstream("hang").close();
    Start("mkdir mnt; start strain steady; start hanging_fs $(which strain) mnt " + GetParam() +
          "\n" + victim);
    ASSERT_TRUE(Eventually(
        [&] { return Shell(Get("/metrics") + " | grep 'reads_that_hung\"} [1-9]'").status == 0; }));
  }
};

TEST_P(HungMount, WithAProgramStallsNeitherTheOthersNorSigterm) {
  StartBeside("start mnt/victim steady");

  ExpectSteadyProfile();
  kill(PidOf("everflame"), SIGTERM);

  EXPECT_TRUE(Eventually([] { return Shell("flock -n data true").status == 0; }));
  EXPECT_TRUE(Eventually([&] { return Shell(Get("/healthz")).status == 7; }));  // Refused.
  std::filesystem::remove("hang");
  EXPECT_EQ(namespaces_->Await(R"(agent ended with (\d+)\n)"), "0");
}
INSTANTIATE_TEST_SUITE_P(At, HungMount, testing::Values("open", "read"));

using HungMountThatReturns = HungMount;
TEST_P(HungMountThatReturns, GivesItsProgramNamesAgain) {
  StartBeside("start mnt/victim steady");

  std::filesystem::remove("hang");

  EXPECT_TRUE(Eventually([&] {
    return !Pull().samples.With("process", "victim").Under("steady").Complete().empty();
  }));
}
INSTANTIATE_TEST_SUITE_P(At, HungMountThatReturns, testing::Values("getattr"));

using HungPerfMap = HungMount;
TEST_P(HungPerfMap, StallsNobodyElse) {
  StartBeside(
      "jit sleep 0.1 $(printf 'run 0 sleep 0.3 %.0s' {1..200}) &\n"
      "ln -s $PWD/mnt/map /tmp/perf-$!.map");

  ExpectSteadyProfile();
  std::filesystem::remove("hang");
}
INSTANTIATE_TEST_SUITE_P(At, HungPerfMap, testing::Values("lookup", "flush"));

TEST_F(Faults, ALibraryThatIsTruncatedWhileMappedDoesNoHarm) {
  Start(
      "cp $(readlink -f $(ldd $(which strain) | grep -o '/.*libc.so.6')) libc.so.6\n"
      "start strain steady; LD_LIBRARY_PATH=$PWD $(which sleep) 300 & " +
      UntilItRuns("sleep"));
  Pull();

  Output("truncate -s 3000 libc.so.6");
  Output(Get("/api/v1/captures") +
         R"( -H 'Content-Type: application/json' -d '{"duration": 0.3}')");

  ExpectSteadyProfile();
  EXPECT_GT(Pull().samples.With("process", "sleep").wall(), 0.3);
}

TEST_F(Faults, AClockStepChangesNoTotalAndLosesNoPerfMap) {
  Start(
      "start strain steady; mkfifo later\n"
      "jit append $'10000000 40 written_before\\n' await later run 0 sleep 300 &",
      "LD_PRELOAD=" EVERFLAME_WORKLOADS "/libclock_step.so");
  const int64_t start = std::time(nullptr);
  const auto history = [&](int64_t step) {
    return RecordWith(Get("/api/v1/profile?from=" + std::to_string(start + step - 3600) +
                          "&to=" + std::to_string(start + step + 3600)) +
                      " -o recorded.pb.gz")
        .samples;
  };

  for (const int64_t step : {30 * 86400, -30 * 86400}) {  // Both far beyond the retention.
    ExpectSteadyProfile();
    Output("echo " + std::to_string(step) + " >new && mv new clock-step");
    if (step < 0) continue;
    Output("echo >later");
    EXPECT_TRUE(Eventually([&] { return !history(step).Under("written_before").empty(); }));
  }
  ExpectSteadyProfile();

  for (const int64_t step : {0, 30 * 86400, -30 * 86400}) {
    ASSERT_TRUE(Eventually([&] { return history(step).duration() > 0.25; })) << step;
    const Samples kept = history(step);
    EXPECT_NEAR(kept.With("process", "strain").wall(), kept.duration(), 0.2 * kept.duration());
  }
}

TEST_F(Faults, ASecondAgentOnTheSameDirectoryRefusesToStart) {
  Start("start strain steady");

  const Outcome second =
      Shell(kInNewPidNamespace + "everflame agent --listen 127.0.0.1:0 --data-dir data");

  EXPECT_EQ(second.status, 2);
  EXPECT_THAT(second.err, HasSubstr("another agent"));
  ExpectSteadyProfile();
  EXPECT_THAT(Output(Get("/api/v1/targets")), HasSubstr("strain"));
}

TEST_F(Faults, AfterSigkillNothingStaysInTheKernelOrInAJvm) {
  Start(Java(17) + "Spin 0 never & " + UntilItRuns("java"));
  const std::string agent = std::to_string(PidOf("everflame"));
  const std::string jvm = std::to_string(PidOf("java"));
  // A breakpoint needs a private copy of its page.
  const auto copied_code_kib = [&] {
    return std::stoi(Output("grep -A12 'r-xp.*/libjvm.so' /proc/" + jvm +
                            "/smaps | awk '/^Anonymous:/ { n += $2 } END { print n + 0 }'"));
  };
  ASSERT_TRUE(Eventually([&] { return copied_code_kib() > 0; }));
  Output("cat /proc/" + agent + "/fdinfo/* 2>/dev/null | " +
         R"(sed -nE 's/^(prog|map|link)_id:\s*/\1 show id /p' >objects)");
  const auto living_objects = [] {
    return std::stoi(
        Output("while read -r object; do if /usr/sbin/bpftool $object >/dev/null 2>&1; "
               "then echo; fi; done <objects | wc -l"));
  };
  ASSERT_GT(living_objects(), 15);

  kill(std::stoi(agent), SIGKILL);

  EXPECT_TRUE(Eventually([&] { return living_objects() == 0; }));
  EXPECT_TRUE(Eventually([&] { return copied_code_kib() == 0; }));
  std::ofstream("never").close();
  namespaces_->Await("(finished)");
}

TEST_F(Faults, AMemoryLimitThatIsTooSmallIsAnError) {
  const Outcome outcome =
      Shell(kInNewPidNamespace + "everflame agent --check-config --memory-limit 20MiB");

  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.err, HasSubstr("give 64MiB or more"));
}

}  // namespace
}  // namespace everflame::test
