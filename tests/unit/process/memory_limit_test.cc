#include "userspace/process/memory_limit.h"
#include <gtest/gtest.h>
#include <filesystem>
#include <fstream>
#include <map>

namespace everflame {
namespace {

// `mount` is a line of mountinfo from its root on, with @ for the mount point.
std::optional<size_t> LimitWith(const std::string& memberships, std::string mount,
                                std::map<std::string, std::string> files) {
  std::string root = testing::TempDir() + "cgroups-XXXXXX";
  EXPECT_NE(mkdtemp(root.data()), nullptr);
  files["cgroup"] = memberships;
  files["mountinfo"] = "30 25 0:26 " + mount.replace(mount.find('@'), 1, root);
  for (const auto& [name, content] : files) {
    const auto path = std::filesystem::path(root) / name;
    std::filesystem::create_directories(path.parent_path());
    std::ofstream(path) << content << '\n';
  }
  const std::optional<size_t> limit = OwnCgroupMemoryLimit(root);
  std::filesystem::remove_all(root);
  return limit;
}

TEST(OwnCgroupMemoryLimit, IsTheLowestOnTheWayToTheRootInVersion2) {
  const std::string mount = "/ @ rw shared:4 - cgroup2 cgroup2 rw";

  EXPECT_EQ(LimitWith("0::/a/b", mount, {{"a/b/memory.max", "max"}}), std::nullopt);
  EXPECT_EQ(LimitWith("0::/a/b", mount, {{"a/b/memory.max", "900"}, {"a/memory.max", "700"}}), 700);
  EXPECT_EQ(LimitWith("0::/a", mount, {{"a/memory.high", "500"}, {"c/memory.max", "1"}}), 500);
  EXPECT_EQ(LimitWith("0::/", mount, {{"memory.max", "300"}}), 300);  // In a cgroup namespace.
}

TEST(OwnCgroupMemoryLimit, IsFoundInAContainersPartOfVersion1) {
  const std::string mount = "/pods/x @ rw - cgroup cgroup rw,memory";
  const auto with = [&](const std::string& path, const std::string& limit) {
    return LimitWith("4:memory:" + path + "\n0::/", mount,
                     {{"memory.stat", "rss 5\nhierarchical_memory_limit " + limit}});
  };

  EXPECT_EQ(with("/pods/x", "4096"), 4096);
  EXPECT_EQ(with("/pods/x", "9223372036854771712"), std::nullopt);
  EXPECT_EQ(with("/pods/xy", "4096"), std::nullopt);
}

}  // namespace
}  // namespace everflame
