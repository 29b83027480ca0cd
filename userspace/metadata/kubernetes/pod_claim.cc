#include "userspace/metadata/kubernetes/pod_claim.h"

#include <algorithm>

#include "userspace/base/text.h"

namespace everflame {
namespace {

// From "podUID" or "kubepods-burstable-podUID.slice". Empty for any other name.
std::string PodUidIn(std::string_view name) {
  if (name.ends_with(".slice") && name.find("kubepods-") != std::string_view::npos) {
    name = TakeUntil(name, '.');
    name.remove_prefix(name.rfind('-') + 1);
  }
  if (!name.starts_with("pod")) return "";
  std::string uid(name.substr(3));
  std::ranges::replace(uid, '_', '-');
  std::string digits = uid;
  std::erase(digits, '-');
  return IsHex(digits, kStaticPodHashDigits) ? uid : "";
}

// From "ID", "RUNTIME-ID" or "RUNTIME-ID.scope". CRI-O's monitor is not part of the container.
std::string ContainerIdIn(std::string_view name) {
  if (name.find("-conmon-") != std::string_view::npos) return "";
  if (name.ends_with(".scope")) name = name.substr(0, name.rfind('.'));
  name.remove_prefix(name.find_last_of("-:") + 1);
  return IsHex(name, kContainerIdDigits) ? std::string(name) : "";
}

}  // namespace

bool IsHex(std::string_view text, size_t digits) {
  return text.size() == digits &&
         text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

PodClaim ClaimOfCgroupPath(std::string_view path) {
  constexpr std::string_view kRemoved = " (deleted)";  // Only a zombie can be in such a cgroup.
  if (path.ends_with(kRemoved)) path.remove_suffix(kRemoved.size());
  const std::vector<std::string_view> names = Split(path, '/');
  PodClaim claim{.is_below_root = names.empty() || names.front() != ".."};
  for (size_t i = 0; i < names.size(); ++i) {
    std::string_view after_colon = names[i];  // "POD.slice:cri-containerd:ID" is a single name.
    claim.pod_uid = PodUidIn(TakeUntil(after_colon, ':'));
    if (!claim.pod_uid.empty()) {
      const bool is_next = after_colon.empty() && i + 1 < names.size();
      claim.container_id = ContainerIdIn(is_next ? names[i + 1] : after_colon);
      break;
    }
    if (!claim.container_id.empty()) continue;  // Pods may follow, if that was a node of kind.
    claim.container_id = ContainerIdIn(names[i]);
    const bool is_in_our_pod = i == 1 && !claim.is_below_root;
    if (is_in_our_pod && !claim.container_id.empty()) break;
  }
  return claim;
}

PodClaim ClaimOfCgroups(std::string_view memberships) {
  PodClaim best{.is_below_root = true};
  for (std::string_view line : Split(memberships, '\n')) {
    TakeUntil(line, ':');
    TakeUntil(line, ':');
    PodClaim claim = ClaimOfCgroupPath(line);
    if (!claim.pod_uid.empty()) return claim;
    if (best.container_id.empty()) best.container_id = std::move(claim.container_id);
    best.is_below_root = best.is_below_root && claim.is_below_root;
  }
  return best;
}

// The kubelet mounts .../pods/UID/containers/NAME/NUMBER as each container's termination log.
OwnContainer FindOwnContainer(std::string_view memberships, std::string_view mounts) {
  const auto is_root = [](std::string_view line) { return line.ends_with(":/"); };
  if (!std::ranges::all_of(Split(memberships, '\n'), is_root)) return {};
  for (const std::string_view line : Split(mounts, '\n')) {
    const std::vector<std::string_view> fields = Split(line, ' ');
    if (fields.size() < 5 || fields[4] != "/dev/termination-log") continue;
    const std::vector<std::string_view> source = Split(fields[3], '/');
    const size_t count = source.size();
    if (count >= 4 && source[count - 3] == "containers") {
      return {.pod_uid = std::string(source[count - 4]), .name = std::string(source[count - 2])};
    }
  }
  return {};
}

}  // namespace everflame
