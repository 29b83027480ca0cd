#pragma once

#include <string>
#include <string_view>

namespace everflame {

// What a process's cgroup says about its owner. The API server has the names.
struct PodClaim {
  bool empty() const { return pod_uid.empty() && container_id.empty(); }
  bool operator==(const PodClaim&) const = default;

  std::string pod_uid;       // With dashes, or a static pod's hash.
  std::string container_id;  // 64 hex digits.
  // Inside our own cgroup namespace, whose root's name we cannot see.
  bool is_below_root = false;
};

// The outermost pod wins, since a container may give the cgroups below its own any name.
PodClaim ClaimOfCgroupPath(std::string_view path);

// From the content of /proc/PID/cgroup. A runtime may use only some of the hierarchies.
PodClaim ClaimOfCgroups(std::string_view memberships);

// The container that we run in, which a private cgroup namespace hides.
struct OwnContainer {
  std::string pod_uid;  // Empty if unknown, or if cgroup paths show it anyway.
  std::string name;
};

// From the content of /proc/self/cgroup and /proc/self/mountinfo.
OwnContainer FindOwnContainer(std::string_view memberships, std::string_view mounts);

// Whether the text is exactly this many lower-case hex digits.
bool IsHex(std::string_view text, size_t digits);

constexpr size_t kContainerIdDigits = 64;
constexpr size_t kStaticPodHashDigits = 32;

}  // namespace everflame
