#pragma once

#include <cstdlib>
#include <sstream>
#include <string>
#include <vector>

#include "tests/integration/support/recording.h"
#include "tests/integration/support/tools.h"

namespace everflame::test {

// Runs each test on the JDK whose version is the parameter.
class JdkTest : public ScratchTest, public testing::WithParamInterface<int> {};

// EVERFLAME_JDKS, such as "26 27", replaces the versions that scripts/test installs.
inline std::vector<int> JdksFrom(int oldest) {
  const char* chosen = std::getenv("EVERFLAME_JDKS");  // NOLINT(concurrency-mt-unsafe)
  std::istringstream list(chosen != nullptr ? chosen : "8 11 17 21 25");
  std::vector<int> versions;
  for (int version = 0; list >> version;) {
    if (version >= oldest) versions.push_back(version);
  }
  return versions;
}

inline auto EveryJdk(int oldest = 8) { return testing::ValuesIn(JdksFrom(oldest)); }

inline int NewestJdk() {
  const std::vector<int> versions = JdksFrom(25);
  return versions.empty() ? 25 : versions.back();
}

// Skips the test if that JDK is not installed.
inline std::string JdkTool(int version, const std::string& name) {
  return RequireTool("jdk" + std::to_string(version)) + "/bin/" + name + " ";
}

// The start of a command that runs a class of tests/workloads/java. Options may follow.
inline std::string Java(int version) {
  return JdkTool(version, "java") + "-cp " EVERFLAME_WORKLOADS "/java ";
}

// The same for a JVM that tests/workloads/java/alter-jdk has changed.
inline std::string AlteredJava(const std::string& kind) {
  return Java(17) + "-XXaltjvm=" EVERFLAME_WORKLOADS "/java/" + kind + "/lib/server ";
}

}  // namespace everflame::test
