#include <gtest/gtest.h>
#include <sys/sysmacros.h>

#include "userspace/process/cgroup.h"
#include "userspace/process/mapping.h"

namespace everflame {
namespace {

TEST(ParseMapsLine, ReadsEveryFieldOfADeletedFileWithBlanksInItsName) {
  const Mapping mapping =
      ParseMapsLine("7f00a000-7f00c000 r-xp 0001a000 103:0a 4242     /opt/my app/a.so (deleted)")
          .value_or(Mapping{});
  EXPECT_EQ(mapping.start, 0x7f00a000U);
  EXPECT_EQ(mapping.end, 0x7f00c000U);
  EXPECT_EQ(mapping.file_offset, 0x1a000U);
  EXPECT_EQ(mapping.device, makedev(0x103, 0xa));
  EXPECT_EQ(mapping.inode, 4242U);
  EXPECT_EQ(mapping.path, "/opt/my app/a.so");
  EXPECT_TRUE(mapping.has_file());
}

TEST(ParseMapsLine, TellsGeneratedCodeFromFiles) {
  EXPECT_FALSE(ParseMapsLine("1000-2000 rwxp 00000000 00:00 0 ").value().has_file());
  EXPECT_TRUE(ParseMapsLine("1000-2000 r-xp 00000000 00:00 0  [vdso]").value().is_vdso());
  EXPECT_TRUE(
      ParseMapsLine("1000-2000 r-xs 0 00:01 7 /memfd:jit (deleted)").value().is_shared_memory());
}

TEST(ParseMapsLine, RefusesDataAndMalformedLines) {
  for (const char* line : {"", "1000-2000 rw-p 0 08:01 1 /a", "2000-1000 r-xp 0 08:01 1 /a",
                           "1000 r-xp 0 08:01 1 /a", "1000-2000 r-xp 0 0801 1 /a",
                           "1000-2000 r-xp 0 08:01", "1000-10000000000000000 r-xp 0 08:01 1 /a"}) {
    EXPECT_FALSE(ParseMapsLine(line)) << line;
  }
}

TEST(PickCgroupPath, PrefersVersion2ThenSystemdAndAnyPathToTheRoot) {
  EXPECT_EQ(PickCgroupPath("2:cpu:/a\n1:name=systemd:/b\n0::/c\n"), "/c");
  EXPECT_EQ(PickCgroupPath("2:cpu:/a\n1:name=systemd:/b\n0::/\n"), "/b");
  EXPECT_EQ(PickCgroupPath("2:cpu,cpuacct:/a\n1:name=systemd:/\n0::/\n"), "/a");
  EXPECT_EQ(PickCgroupPath("0::/\n"), "/");
  EXPECT_EQ(PickCgroupPath(""), "");
}

TEST(PickCgroupPath, KeepsColonsInThePath) {
  EXPECT_EQ(PickCgroupPath("0::/pod.slice:cri-containerd:ab\n"), "/pod.slice:cri-containerd:ab");
}

}  // namespace
}  // namespace everflame
