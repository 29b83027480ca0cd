// What scripts rely on: exit statuses, streams, signals and messages.
#include <gmock/gmock.h>

#include <algorithm>
#include <csignal>

#include "tests/integration/support/recording.h"

namespace everflame::test {
namespace {

class CommandLine : public ScratchTest {};

const std::string kWithoutCapabilities = "setpriv --bounding-set=-all --inh-caps=-all ";

TEST_F(CommandLine, RecordPassesTheCommandsStreamsAndStatusThrough) {
  const Outcome outcome =
      Shell("echo in | everflame record -o out.pb.gz -- sh -c 'cat; echo to-stderr >&2; exit 7'");

  EXPECT_EQ(outcome.status, 7);
  EXPECT_EQ(outcome.out, "in\n");
  EXPECT_THAT(outcome.err, testing::HasSubstr("to-stderr\n"));
  EXPECT_TRUE(std::filesystem::exists("out.pb.gz"));
}

TEST_F(CommandLine, RecordReportsAKilledCommandAsAShellWould) {
  EXPECT_EQ(Shell("everflame record -o out.pb.gz -- sh -c 'kill -KILL $$'").status, 128 + SIGKILL);
}

TEST_F(CommandLine, RecordWritesAProfileAndAPageByDefault) {
  Output("everflame record -- twin_a 0.3");

  EXPECT_GT(Samples::Load("profile.pb.gz").Under("spin_a").cpu(), 0);
  EXPECT_THAT(Output("cat profile.html"), testing::HasSubstr("<html"));
}

TEST_F(CommandLine, ConvertMergesItsInputsAndPutsLabelsAtTheRoot) {
  Output("everflame record -o a.pprof -- twin_a 0.3 && everflame record -o b.pb.gz -- twin_b 0.3");

  EXPECT_EQ(Output("everflame convert a.pprof b.pb.gz --by process -o - |"
                   "sed -nE 's/^([^;]+);.*;main;(spin_.).*/\\1 \\2/p' | sort -u"),
            "twin_a spin_a\ntwin_b spin_b\n");
}

class Interrupted : public ScratchTest, public testing::WithParamInterface<int> {};

TEST_P(Interrupted, RecordingIsStillWrittenAndLeavesTheTargetRunning) {
  const Job workload("processes endless-children");
  workload.Await("(ready)");
  Job recorder("everflame record -o out.pb.gz -p " + std::to_string(workload.pid()));
  recorder.Await("(recording)");
  const std::string children = "cut -d' ' -f16 /proc/" + std::to_string(workload.pid()) + "/stat";
  const int ticks_before = std::stoi(Output(children));
  ASSERT_TRUE(Eventually([&] { return std::stoi(Output(children)) > ticks_before + 100; }));

  recorder.SignalGroup(GetParam());

  const Outcome outcome = recorder.Finish();
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_GT(Samples::Load("out.pb.gz").Under("spin_a").cpu(), 0);
  Output("grep -E '^State:\\s+[RSD]' /proc/" + std::to_string(workload.pid()) + "/status");
}

INSTANTIATE_TEST_SUITE_P(BySignal, Interrupted, testing::Values(SIGINT, SIGTERM));

void ExpectRefusal(const std::string& command, int status, const std::string& cause) {
  const Outcome outcome = Shell(command);
  EXPECT_EQ(outcome.status, status) << command << "\n" << outcome.err;
  EXPECT_EQ(outcome.out, "") << command;
  EXPECT_THAT(outcome.err, testing::ContainsRegex(cause)) << command;
  EXPECT_LE(std::ranges::count(outcome.err, '\n'), 4) << command << "\n" << outcome.err;
}

TEST_F(CommandLine, WrongUsageExitsWithTwoAndRunsNothing) {
  ExpectRefusal("everflame record --no-such-option -- touch ran", 2, "--no-such-option");
  ExpectRefusal("everflame record -F 0 -- touch ran", 2, "-F|frequency");
  ExpectRefusal("everflame record -d soon -- touch ran", 2, "soon");
  ExpectRefusal("everflame record -e cycles -- touch ran", 2, "cycles");
  ExpectRefusal("everflame record -o out.unknown -- touch ran", 2, "out.unknown");
  ExpectRefusal("everflame reprot file", 2, "no command 'reprot'");
  ExpectRefusal("everflame report one two three", 2, "expected: two three");
  EXPECT_FALSE(std::filesystem::exists("ran"));
}

TEST_F(CommandLine, FailuresExitWithOneAndNameTheCause) {
  ExpectRefusal("everflame record -d 1s --cgroup '' -- true", 2, "--cgroup");
  ExpectRefusal("everflame record -d 1s -p 4194304", 1, "4194304");  // Above every real pid.
  ExpectRefusal("everflame record -d 1s --cgroup /no/such/cgroup", 1, "/no/such/cgroup");
  ExpectRefusal("everflame convert absent.pb.gz -o -", 1, "absent.pb.gz");
  ExpectRefusal("head -c 999 /bin/sh >junk && everflame convert junk -o -", 1, "junk");
}

TEST_F(CommandLine, MissingPrivilegesGetOneMessageWithTheFix) {
  ExpectRefusal(kWithoutCapabilities + "everflame record -- touch ran", 1, "CAP_BPF|root|sudo");
  EXPECT_FALSE(std::filesystem::exists("ran"));
}

TEST_F(CommandLine, HiddenKernelAddressesGetOneMessageAndLeaveUserStacksWhole) {
  const std::string without_syslog = "setpriv --bounding-set=-syslog --inh-caps=-syslog ";
  if (!Output(without_syslog + "tail -n 1 /proc/kallsyms").starts_with("00000000")) {
    GTEST_SKIP() << "this machine shows kernel addresses to everybody";
  }

  const Recording run = RecordWith(
      without_syslog + "everflame record -o recorded.pb.gz -F 499 -- waits busy-in-read");

  EXPECT_GT(run.samples.Under("busy_in_read").Complete().cpu(), 0.9 * run.samples.cpu());
  EXPECT_EQ(run.samples.FrameNames("vfs_read"), Names{});
  EXPECT_THAT(run.err, testing::HasSubstr("CAP_SYSLOG"));
  EXPECT_EQ(run.err.find("CAP_SYSLOG"), run.err.rfind("CAP_SYSLOG")) << run.err;
}

// Checks the shape of doctor.json, and prints "ok" and whether any check is an error.
std::string DoctorsVerdict() {
  return Output(R"(python3 -c '
import json
report = json.load(open("doctor.json"))
assert report["checks"]
for check in report["checks"]:
    assert check["name"] and check["status"] in ("ok", "warning", "error"), check
    assert isinstance(check["detail"], str) and (check["status"] == "ok" or check["fix"]), check
print(report["ok"], any(check["status"] == "error" for check in report["checks"]))')");
}

TEST_F(CommandLine, DoctorFindsNoErrorWhereRecordingWorks) {
  Output("everflame doctor --json >doctor.json");

  EXPECT_EQ(DoctorsVerdict(), "True False\n");
}

TEST_F(CommandLine, DoctorFailsAndGivesTheFixWithoutPrivileges) {
  EXPECT_EQ(Shell(kWithoutCapabilities + "everflame doctor --json >doctor.json").status, 1);

  EXPECT_EQ(DoctorsVerdict(), "False True\n");
}

}  // namespace
}  // namespace everflame::test
