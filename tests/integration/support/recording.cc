#include "tests/integration/support/recording.h"

#include <sched.h>
#include <sys/mount.h>
#include <unistd.h>

#include <cmath>
#include <fstream>

namespace everflame::test {

testing::AssertionResult Recording::Near(double measured, double truth, double tolerance) const {
  // Stolen time may excuse some error, but never a result that is missing or doubled.
  const double allowed = truth * tolerance + std::min(stolen, truth / 2);
  if (std::abs(measured - truth) <= allowed) return testing::AssertionSuccess();
  return testing::AssertionFailure() << measured << " s is not within " << allowed << " s of "
                                     << truth << " s. The profile has " << samples;
}

std::string CommandToCover(const std::string& folder) {
  return EVERFLAME_TEST_SUPPORT "/cover-folder " + folder;
}

Recording RecordWith(const std::string& command) {
  std::filesystem::remove("recorded.pb.gz");
  Recording recording{Shell(command)};
  EXPECT_EQ(recording.status, 0) << command << "\n" << recording.err;
  recording.samples = Samples::Load("recorded.pb.gz");
  return recording;
}

Recording RecordWithAgent(const std::string& workload, const std::string& options) {
  std::ofstream("script") << "everflame agent --listen 127.0.0.1:0 --data-dir data " << options
                          << R"( 2>agent.log &
      until grep -qs listening agent.log; do kill -0 $! && sleep 0.05 || exit; done
      )" << workload << R"(
      kill $! && wait $! &&
        everflame convert $(ls data/*.pb.gz | grep -E '/([0-9]+)-\1-') -o recorded.pb.gz)";
  return RecordWith(kInNewPidNamespace + "bash script");
}

Recording Record(const std::string& arguments) {
  return RecordWith("everflame record -o recorded.pb.gz " + arguments);
}

void ScratchTest::SetUp() {
  ASSERT_EQ(geteuid(), 0U) << "these tests load BPF programs, so run them as root";
  // In the build directory, because /tmp may have no disk behind it.
  std::filesystem::create_directories(EVERFLAME_TEST_SCRATCH);
  std::string name = EVERFLAME_TEST_SCRATCH "/XXXXXX";
  ASSERT_NE(mkdtemp(name.data()), nullptr) << name;
  directory_ = name;
  std::filesystem::current_path(directory_);
  ASSERT_EQ(unshare(CLONE_NEWNS), 0);
  ASSERT_EQ(mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr), 0);
  Output(CommandToCover("/tmp"));
  std::filesystem::current_path(directory_);  // It may now lie on another mount.
}

ScratchTest::~ScratchTest() {
  if (directory_.empty()) return;
  std::error_code error;
  std::filesystem::current_path(EVERFLAME_TEST_SCRATCH, error);
  if (!HasFailure()) std::filesystem::remove_all(directory_, error);
  EXPECT_FALSE(error) << error.message();
  if (HasFailure()) std::cout << "The test's files are in " << directory_.string() << "\n";
}

}  // namespace everflame::test
