#pragma once

#include <string>

#include "tests/integration/support/recording.h"

namespace everflame::test {

// Runs each test on the JDK whose version is the parameter.
class JdkTest : public ScratchTest, public testing::WithParamInterface<int> {};

inline auto EveryJdk() { return testing::Values(8, 11, 17, 21, 25); }

inline std::string JdkTool(int version, const std::string& name) {
  return EVERFLAME_TOOLS "/jdk" + std::to_string(version) + "/bin/" + name + " ";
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
