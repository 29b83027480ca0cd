#include <gmock/gmock.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "userspace/cli/command_line.h"

namespace everflame {
namespace {

// Each run has a process of its own, because the command line sets up logging only once.
TEST(TopOfAFileDeathTest, WarnsOfTheOptionsOfALiveTarget) {
  const std::string path = testing::TempDir() + std::to_string(getpid()) + "-top.folded";
  std::ofstream(path) << "main;work 1\n";
  const auto run = [&](std::vector<std::string> arguments) {
    arguments.insert(arguments.begin(), {"top", path, "--once"});
    _exit(RunCommandLine(arguments));
  };

  EXPECT_EXIT(run({"-F", "99", "--no-jvm-probes", "--interval", "5s"}), testing::ExitedWithCode(0),
              "a file is not sampled; ignoring --frequency, --interval, --no-jvm-probes");
  EXPECT_EXIT(run({"--rows", "1"}), testing::ExitedWithCode(0),
              testing::Not(testing::HasSubstr("ignoring")));
  std::filesystem::remove(path);
}

}  // namespace
}  // namespace everflame
