#pragma once

#include <gtest/gtest.h>

#include <filesystem>
#include <string>

#include "tests/integration/support/samples.h"
#include "tests/integration/support/shell.h"

namespace everflame::test {

// Prefixes a command that profiles "everything", which is then only what that command starts.
inline const std::string kInNewPidNamespace = "unshare --pid --fork --mount-proc --kill-child ";

// A run of `everflame record`: how it ended, what the workload printed, and what was recorded.
struct Recording : Outcome {
  // Whether `measured` seconds are within `tolerance`, a fraction, of `truth`.
  testing::AssertionResult Near(double measured, double truth, double tolerance) const;

  Samples samples;
};

// Mounts an empty file system over a folder, but keeps the checkout and the tools within reach.
std::string CommandToCover(const std::string& folder);

// Runs a command that has to succeed and write recorded.pb.gz.
Recording RecordWith(const std::string& command);

// Runs `everflame record ARGUMENTS`.
Recording Record(const std::string& arguments);

// Gives the sum of the windows that an agent stored beside `workload`.
Recording RecordWithAgent(const std::string& workload, const std::string& options = "");

// Runs each test in an empty directory of its own, which is kept if the test fails. The test also
// has a /tmp of its own: JVMs and perf maps name files there by PIDs, which repeat from one PID
// namespace to the next.
class ScratchTest : public testing::Test {
 protected:
  // Not TearDown(), which comes before the end of the jobs that a fixture holds.
  ~ScratchTest() override;
  void SetUp() override;

 private:
  std::filesystem::path directory_;
};

}  // namespace everflame::test
