#include <gtest/gtest.h>

#include "userspace/metadata/systemd_unit.h"

namespace everflame {
namespace {

TEST(SystemdServiceOf, IsTheInnermostService) {
  EXPECT_EQ(SystemdServiceOf("/system.slice/redis-server.service"), "redis-server.service");
  EXPECT_EQ(SystemdServiceOf("/system.slice/udev.service/workers"), "udev.service");
  EXPECT_EQ(SystemdServiceOf("/user.slice/user@1.service/app.slice/a.service"), "a.service");
  EXPECT_EQ(SystemdServiceOf("/machine.slice/box.scope/system.slice/b.service"), "b.service");
}

TEST(SystemdServiceOf, IsEmptyInAScopeOrOutsideSystemd) {
  for (const char* path : {"", "/", "/docker/0123", "/system.slice/docker-0123.scope",
                           "/user.slice/user@1.service/app.slice/terminal.scope"}) {
    EXPECT_EQ(SystemdServiceOf(path), "") << path;
  }
}

}  // namespace
}  // namespace everflame
