#include "userspace/process/descendants.h"

#include <fmt/core.h>
#include <unistd.h>

#include <filesystem>
#include <map>
#include <set>

#include "userspace/base/files.h"
#include "userspace/base/text.h"

namespace everflame {
namespace {

struct ProcessTreeNode {
  pid_t parent = 0;
  std::string name;
  bool is_zombie = false;
  int threads = 0;
  std::set<pid_t> children;
};

// Unlike `stat`, `status` waits for no lock that the process may hold.
std::map<pid_t, ProcessTreeNode> ReadProcessTree() {
  std::map<pid_t, ProcessTreeNode> tree;
  std::error_code error;
  for (std::filesystem::directory_iterator entry("/proc", error), end; entry != end;
       entry.increment(error)) {
    const std::optional<pid_t> pid = ParseInteger<pid_t>(entry->path().filename().native());
    if (!pid) continue;
    ProcessTreeNode& node = tree[*pid];
    const absl::Status status = ForEachLine(entry->path() / "status", [&](std::string_view line) {
      const std::string_view key = TakeWord(line);
      if (key == "Name:") node.name = ToPrintable(Trim(line));
      if (key == "State:") node.is_zombie = TakeWord(line) == "Z";
      if (key == "PPid:") node.parent = ParseInteger<pid_t>(TakeWord(line)).value_or(0);
      if (key == "Threads:") node.threads = ParseInteger<int>(TakeWord(line)).value_or(0);
    });
    if (status.ok()) tree[node.parent].children.insert(*pid);
  }
  return tree;
}

}  // namespace

std::vector<Descendant> FindDescendants(const std::vector<pid_t>& pids) {
  if (pids.empty()) return {};
  std::map<pid_t, ProcessTreeNode> tree = ReadProcessTree();
  std::set<pid_t> own_line;
  for (pid_t pid = getpid(); pid != 0 && own_line.insert(pid).second;) pid = tree[pid].parent;

  std::set<pid_t> seen(pids.begin(), pids.end());
  seen.insert(getpid());
  std::vector<pid_t> queue = pids;
  std::vector<Descendant> found;
  for (size_t next = 0; next < queue.size(); ++next) {
    for (const pid_t pid : tree[queue[next]].children) {
      if (!seen.insert(pid).second) continue;
      queue.push_back(pid);
      const ProcessTreeNode& node = tree[pid];
      // A process whose main thread has ended looks like a zombie too.
      const bool has_exited = node.is_zombie && node.threads <= 1;
      if (!has_exited && !own_line.contains(pid)) found.push_back({pid, node.name});
    }
  }
  return found;
}

std::string DescribeDescendants(const std::vector<Descendant>& descendants) {
  constexpr size_t kMaxListed = 8;
  std::string text;
  for (size_t i = 0; i < std::min(descendants.size(), kMaxListed); ++i) {
    text += fmt::format("{}{} ({})", i == 0 ? "" : ", ", descendants[i].pid, descendants[i].name);
  }
  if (descendants.size() <= kMaxListed) return text;
  return fmt::format("{} and {} more", text, descendants.size() - kMaxListed);
}

}  // namespace everflame
