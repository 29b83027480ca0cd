#pragma once

#include <gmock/gmock.h>

#include <cstdlib>
#include <string>

#include "tests/integration/support/recording.h"

namespace everflame::test {

class Kernels : public ScratchTest {};

inline std::string Setting(const char* variable, const std::string& usual) {
  const char* chosen = std::getenv(variable);
  return chosen ? chosen : usual;
}

// Runs a script of this folder in a guest. `cmdline` is for its kernel.
inline void RunInGuest(const std::string& script, const std::string& qemu_options = "",
                       const std::string& cmdline = "") {
  const std::string series = Setting("EVERFLAME_KERNEL", "6.1");
  const Outcome guest =
      Shell("EVERFLAME_GUEST_CMDLINE='" + cmdline + "' " EVERFLAME_KERNEL_TESTS "/run-in-guest " +
            series + " " EVERFLAME_KERNEL_TESTS "/" + script + " " + qemu_options);

  ASSERT_EQ(guest.status, 0) << guest.out << guest.err << Shell("cat agent.log").out;
  EXPECT_THAT(Output("cat release"), testing::StartsWith(series + "."));
}

}  // namespace everflame::test
