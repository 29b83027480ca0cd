// Each file has one identity, however it is reached, and we hold on to none that is not in use.
#include <gmock/gmock.h>

#include <fstream>

#include "tests/integration/support/recording.h"

namespace everflame::test {
namespace {

// Whether `record` or the agent profiles a script. Either sees only that script's namespaces.
enum class Profiler : uint8_t { kRecord, kAgent };

void PrintTo(Profiler profiler, std::ostream* out) {
  *out << (profiler == Profiler::kRecord ? "record" : "agent");
}

class FilesOfScript : public ScratchTest, public testing::WithParamInterface<Profiler> {
 protected:
  // The agent has its defaults, so it names the samples only as its window ends. The script
  // finds the profiler's PID in $profiler.
  static Recording Profile(const std::string& script, const std::string& before = "") {
    std::ofstream("script") << "set -e\n: \"${profiler:=$PPID}\"\n" << script;
    std::ofstream launch("launch");
    launch << "set -e\n" << before << '\n';
    if (GetParam() == Profiler::kRecord) {
      launch << "everflame record -F 499 -o recorded.pb.gz -- bash script 2> >(tee log >&2)";
    } else {
      launch << R"(everflame agent --listen 127.0.0.1:0 --data-dir data 2>log &
        until address=$(grep -om1 'http://127[0-9.:]*' log); do kill -0 $!; sleep 0.05; done
        profiler=$! bash script
        kill $!; wait $!
        everflame convert data/*.pb.gz -o recorded.pb.gz)";
    }
    launch.close();
    return RecordWith(kInNewPidNamespace + "bash launch");
  }

  static void ExpectTwinsOwnTime(const Recording& run) {
    for (const std::string spin : {"spin_a", "spin_b"}) {
      EXPECT_TRUE(run.Near(run.samples.Under(spin).Complete().cpu(), run.Truth(spin), 0.2))
          << spin << run.samples;
    }
  }
};
INSTANTIATE_TEST_SUITE_P(Under, FilesOfScript, testing::Values(Profiler::kRecord, Profiler::kAgent),
                         testing::PrintToStringParamName());

TEST_P(FilesOfScript, ThatAreRewrittenInPlaceKeepTheirOldNamesForOldSamples) {
  ExpectTwinsOwnTime(
      Profile("cp $(which twin_a) tool; ./tool 1; cp $(which twin_b) tool; ./tool 0.5"));
}

TEST_P(FilesOfScript, CanBeUnmountedAtOnceAndKeepTheirNames) {
  ExpectTwinsOwnTime(Profile(R"(
    mkdir volume; mount -t tmpfs volume volume
    objcopy --only-keep-debug $(which twin_a) volume/a.debug
    objcopy --strip-all --add-gnu-debuglink=volume/a.debug $(which twin_a) volume/a
    volume/a 0.7
    umount volume

    make-image image; cp $(which twin_b) image; mkdir upper work root
    mount -t overlay overlay -o lowerdir=image,upperdir=upper,workdir=work root
    chroot root /twin_b 1
    umount root)"));
}

// Such a file is closed once its samples have been named, which then does not wait for the window.
TEST_P(FilesOfScript, TooLargeToCopyCanBeUnmountedSoonAndKeepTheirNames) {
  const Recording run = Profile(R"(
    mkdir volume; mount -t tmpfs volume volume
    cp $(which twin_a) volume/large; truncate -s 40M volume/large
    volume/large 1
    timeout 5 bash -c 'until umount volume 2>/dev/null; do sleep 0.05; done')");

  EXPECT_TRUE(run.Near(run.samples.Under("spin_a").Complete().cpu(), run.Truth("spin_a"), 0.2));
}

TEST_P(FilesOfScript, InMoreContainersThanThereAreDescriptorsAreAllNamed) {
  const Recording run = Profile("containers overlay 100 0.005 $PWD/image /tenant 27 0 2",
                                "make-image image; ulimit -n 128");

  const Samples asleep = run.samples.With("process", "tenant").With("state", "sleep");
  const Samples named = asleep.Under("tenant_sleeps").Complete().Where([](const Sample& sample) {
    return sample.CountFrames(R"(^layer_\d\d$)") == 27;
  });
  EXPECT_EQ(named.Values("pid").size(), 100U) << asleep;
  EXPECT_EQ(named.FrameNames(R"(^layer_\d\d$)").size(), 27U) << "their build IDs are equal";
  EXPECT_GT(named.offcpu(), 0.99 * asleep.offcpu()) << asleep;
}

TEST_P(FilesOfScript, OpenedDuringAShortageOfDescriptorsGetNamesAfterwards) {
  const Recording run = Profile(R"(
    prlimit --pid $profiler --nofile=3:
    twin_a 2.5 &
    timeout 20 bash -c 'until grep -q "out of descriptors" log; do sleep 0.05; done'
    prlimit --pid $profiler --nofile=1024:
    wait)");

  EXPECT_GT(run.samples.Under("spin_a").Complete().cpu(), 0.5) << run.samples;
}

class Files : public ScratchTest {};

TEST_F(Files, GetNoNamesFromAnotherContainersDebugFile) {
  Output(R"(make-image honest && cd honest &&
    objcopy --only-keep-debug tenant tenant.debug &&
    objcopy --strip-all --add-gnu-debuglink=tenant.debug tenant && cp -al . ../hostile &&
    rm ../hostile/tenant.debug &&
    LC_ALL=C sed s/tenant_works/a_false_name/ tenant.debug >../hostile/tenant.debug)");

  const Recording run = Record(R"(-F 499 -- bash -ec '
    containers overlay 1 0 $PWD/hostile /tenant 0 0.3 0 >/dev/null
    containers overlay 1 0 $PWD/honest /tenant 0 0.5 0')");

  EXPECT_TRUE(run.Near(run.samples.Under("tenant_works").cpu(), run.Truth("tenant_works"), 0.1));
  EXPECT_EQ(run.samples.Under("a_false_name").Values("pid").size(), 1U) << run.samples;
}

TEST_F(Files, WithEqualBytesKeepTheirOwnPaths) {
  Output("mkdir one two && cp $(which twin_a) one/tool && cp one/tool two/tool");

  const Recording run = Record("-F 499 -- bash -ec 'one/tool 0.2; two/tool 0.2'");

  EXPECT_EQ(run.samples.Under("spin_a").Values("pid").size(), 2U);
  EXPECT_THAT(run.samples.mappings(), testing::IsSupersetOf({testing::EndsWith("/one/tool"),
                                                             testing::EndsWith("/two/tool")}));
}

TEST_F(Files, OfAnOverlayThatWereRewrittenUnderAProcessLendItNoNames) {
  Output("mkdir lower upper work root && cp " EVERFLAME_WORKLOADS
         "/libplugin_a.so lower/plugin.so");

  const Recording run = RecordWith(kInNewPidNamespace + R"(bash -ec '
    mount -t overlay overlay -o lowerdir=lower,upperdir=upper,workdir=work root
    plugin_host root/plugin.so 100 >out &
    until grep -q ready out; do sleep 0.05; done
    cat $(dirname $(which plugin_host))/libplugin_b.so >root/plugin.so
    everflame record -F 499 -d 0.5s -p $! -o recorded.pb.gz')");

  EXPECT_GT(run.samples.cpu(), 0);
  EXPECT_EQ(run.samples.FrameNames("^spin_b"), Names{}) << run.samples;
}

TEST_F(Files, OfADaemonThatCalledChrootHaveTheirDebugFilesOutsideTheJail) {
  Output(
      "mkdir jail && objcopy --only-keep-debug $(which jailed) daemon.debug && "
      "objcopy --strip-all --add-gnu-debuglink=daemon.debug $(which jailed) daemon");
  for (const std::string namespaces : {"", "unshare --mount "}) {
    const Job daemon(namespaces + "./daemon jail 100");
    daemon.Await("(ready)");

    const Samples samples = Record("-F 499 -d 0.5s -p " + std::to_string(daemon.pid())).samples;

    EXPECT_GT(samples.Under("work_in_jail").Complete().cpu(), 0.95 * samples.cpu()) << samples;
  }
}

class MovedCode : public ScratchTest {};

TEST_F(MovedCode, IsStillItsFiles) {
  const Recording run = Record("-F 499 -- moves_code same 0.7");

  const Samples named = run.samples.Under("main").Under("moved_outer").Under("moved_inner");
  EXPECT_TRUE(run.Near(named.Complete().cpu(), run.Truth("moved_inner"), 0.05)) << run.samples;
}

TEST_F(MovedCode, IsStillItsFilesWhenWeComeLater) {
  const Job workload("moves_code same 100");
  workload.Await("(ready)");

  const Samples samples = Record("-F 499 -d 0.5s -p " + std::to_string(workload.pid())).samples;

  const Samples named = samples.Under("main").Under("moved_outer").Under("moved_inner");
  EXPECT_GT(named.Complete().cpu(), 0.95 * samples.cpu()) << samples;
}

TEST_F(MovedCode, ThatDiffersInOneByteIsNotItsFiles) {
  const Recording run = Record("-F 499 -- moves_code changed 0.3");

  EXPECT_GT(run.samples.cpu(), 0.2);
  EXPECT_EQ(run.samples.FrameNames("^moved_"), Names{}) << run.samples;
}

}  // namespace
}  // namespace everflame::test
