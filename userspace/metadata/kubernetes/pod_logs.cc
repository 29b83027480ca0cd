#include "userspace/metadata/kubernetes/pod_logs.h"

#include <filesystem>

#include "userspace/base/text.h"
#include "userspace/metadata/kubernetes/pod_claim.h"
#include "userspace/profile/names.h"

namespace everflame {
namespace {

// The three fields of each name like A_B_C. Kubernetes allows no underscore within a name.
std::vector<std::array<std::string, 3>> ListLogNames(const std::string& directory) {
  constexpr size_t kMaxNames = 8192;
  std::vector<std::array<std::string, 3>> found;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(directory, error), end;
       entry != end && found.size() < kMaxNames; entry.increment(error)) {
    const std::string name = ToValidUtf8(entry->path().filename().string());
    const std::vector<std::string_view> fields = Split(name, '_');
    if (fields.size() != 3) continue;
    found.push_back({std::string(fields[0]), std::string(fields[1]), std::string(fields[2])});
  }
  return found;
}

}  // namespace

std::vector<Pod> PodsInLogNames(const std::string& log_directory) {
  constexpr std::string_view kSuffix = ".log";
  constexpr size_t kTailBytes = 1 + kContainerIdDigits + kSuffix.size();  // "-ID.log"
  std::map<std::pair<std::string, std::string>, decltype(Pod::containers)> containers;
  for (const auto& [pod, namespace_name, file] : ListLogNames(log_directory + "/containers")) {
    if (!file.ends_with(kSuffix) || file.size() <= kTailBytes) continue;
    const size_t name_bytes = file.size() - kTailBytes;
    containers[{namespace_name, pod}].emplace(file.substr(name_bytes + 1, kContainerIdDigits),
                                              file.substr(0, name_bytes));
  }
  std::vector<Pod> pods;
  for (const auto& [namespace_name, name, uid] : ListLogNames(log_directory + "/pods")) {
    pods.push_back({.uid = uid,
                    .labels = {{std::string(names::kNamespace), namespace_name},
                               {std::string(names::kPod), name}},
                    .containers = containers[{namespace_name, name}]});
  }
  return pods;
}

}  // namespace everflame
