#include "userspace/metadata/kubernetes/pod_claim.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

namespace everflame {
namespace {

const std::string kClaimedUid = "0a1b2c3d-4e5f-6a7b-8c9d-0e1f2a3b4c5d";
const std::string kClaimedId = std::string(32, 'a') + std::string(32, '7');
const std::string kClaimedHash(32, 'c');

// {U} is the pod's UID, {U_} the same with underscores, {ID} the container and {OTHER} another.
std::string CgroupPath(const std::string& shape) {
  return fmt::format(fmt::runtime(shape), fmt::arg("U", kClaimedUid),
                     fmt::arg("U_", "0a1b2c3d_4e5f_6a7b_8c9d_0e1f2a3b4c5d"),
                     fmt::arg("ID", kClaimedId), fmt::arg("OTHER", std::string(64, 'b')),
                     fmt::arg("HASH", kClaimedHash));
}

void ExpectClaims(const std::string& uid, const std::string& id,
                  const std::vector<std::string>& shapes) {
  for (const std::string& shape : shapes) {
    const std::string path = CgroupPath(shape);
    for (const std::string& memberships :
         {"0::" + path + "\n",  // v2, v1 and hybrid.
          fmt::format("12:rdma:/\n4:cpu,cpuacct:{0}\n1:name=systemd:{0}\n", path),
          fmt::format("4:memory:{}\n0::/system.slice/containerd.service\n", path)}) {
      const PodClaim claim = ClaimOfCgroups(memberships);
      EXPECT_EQ(claim.pod_uid, uid) << memberships;
      EXPECT_EQ(claim.container_id, id) << memberships;
    }
  }
}

const std::string kBurstableSlice =
    "/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod{U_}.slice";

TEST(CgroupClaim, OfContainerdUnderBothDrivers) {
  ExpectClaims(kClaimedUid, kClaimedId,
               {kBurstableSlice + "/cri-containerd-{ID}.scope",
                ("/kubepods.slice/kubepods-besteffort.slice/kubepods-besteffort-pod{U_}.slice/"
                 "cri-containerd-{ID}.scope"),
                "/kubepods.slice/kubepods-pod{U_}.slice/cri-containerd-{ID}.scope",
                "/kubepods/burstable/pod{U}/{ID}", "/kubepods/besteffort/pod{U}/{ID}",
                "/kubepods/pod{U}/{ID}", "/kubepods/pod{U}/{ID} (deleted)",
                ("/system.slice/containerd.service/"
                 "kubepods-burstable-pod{U_}.slice:cri-containerd:{ID}")});
}

TEST(CgroupClaim, OfCrioLeavesItsMonitorOutOfTheContainer) {
  ExpectClaims(
      kClaimedUid, kClaimedId,
      {kBurstableSlice + "/crio-{ID}.scope", kBurstableSlice + "/crio-{ID}.scope/container",
       "/kubepods/burstable/pod{U}/crio-{ID}"});
  ExpectClaims(kClaimedUid, "",
               {kBurstableSlice + "/crio-conmon-{ID}.scope", "/kubepods/pod{U}/crio-conmon-{ID}"});
}

TEST(CgroupClaim, OfDockerInAndOutsideAPod) {
  ExpectClaims(kClaimedUid, kClaimedId,
               {kBurstableSlice + "/docker-{ID}.scope", kBurstableSlice + "/docker-{ID}.scope/init",
                "/kubepods/pod{U}/{ID}/init"});
  ExpectClaims("", kClaimedId,
               {"/system.slice/docker-{ID}.scope", "/docker/{ID}", "/docker/{ID}/init"});
}

TEST(CgroupClaim, OfKindIsThePodsAndNotTheNodes) {
  const std::string pod =
      "/kubelet.slice/kubelet-kubepods.slice/kubelet-kubepods-burstable.slice/"
      "kubelet-kubepods-burstable-pod{U_}.slice/cri-containerd-{ID}.scope";
  ExpectClaims(kClaimedUid, kClaimedId,
               {pod, "/system.slice/docker-{OTHER}.scope" + pod, "/docker/{OTHER}" + pod,
                "/docker/{OTHER}/kubelet/kubepods/pod{U}/{ID}"});
}

TEST(CgroupClaim, OfAStaticPodIsItsHash) {
  ExpectClaims(kClaimedHash, kClaimedId,
               {"/kubepods/burstable/pod{HASH}/{ID}",
                "/kubepods.slice/kubepods-pod{HASH}.slice/cri-containerd-{ID}.scope"});
}

TEST(CgroupClaim, SeenFromAPrivateCgroupNamespace) {
  ExpectClaims(
      kClaimedUid, kClaimedId,
      {"/../../../kubepods-besteffort.slice/kubepods-besteffort-pod{U_}.slice/"
       "cri-containerd-{ID}.scope",
       "/../../kubepods-burstable-pod{U_}.slice/cri-containerd-{ID}.scope", "/../../pod{U}/{ID}"});
  ExpectClaims("", kClaimedId, {"/../cri-containerd-{ID}.scope", "/../{ID}"});
  EXPECT_EQ(ClaimOfCgroups("0::/\n"), PodClaim{.is_below_root = true});
  EXPECT_EQ(ClaimOfCgroups("0::/../../../../init.scope\n"), PodClaim{});
}

TEST(CgroupClaim, OfAHostServiceIsEmpty) {
  ExpectClaims("", "",
               {"/system.slice/docker-cleanup.service", "/system.slice/docker.service",
                "/system.slice/podman.service", "/system.slice/docker-{ID}.mount",
                "/user.slice/user-1000.slice/session-3.scope", "/kubepods.slice", "/docker/{ID}0",
                "/podcasts", "/", ""});
}

TEST(CgroupClaim, IgnoresTheNamesThatAContainerGivesBelowItself) {
  ExpectClaims(kClaimedUid, kClaimedId,
               {"/kubepods/pod{U}/{ID}/kubepods/pod{HASH}/{OTHER}",
                kBurstableSlice + "/cri-containerd-{ID}.scope/docker/{OTHER}"});
  ExpectClaims("", kClaimedId, {"/../{ID}/pod{U}/{OTHER}"});
}

TEST(FindOwnContainer, ReadsTheTerminationLogsMountIfCgroupsHideUs) {
  const std::string mounts = CgroupPath(
      "20 1 0:5 / /dev rw - tmpfs tmpfs rw\n"
      "21 20 8:1 /var/lib/kubelet/pods/{U}/containers/agent/0f3a /dev/termination-log rw - ext4\n");
  EXPECT_EQ(FindOwnContainer("0::/\n", mounts).pod_uid, kClaimedUid);
  EXPECT_EQ(FindOwnContainer("0::/\n", mounts).name, "agent");
  EXPECT_EQ(FindOwnContainer(CgroupPath("0::/kubepods/pod{U}/{ID}\n"), mounts).pod_uid, "");
  EXPECT_EQ(FindOwnContainer("0::/\n", "").pod_uid, "");
}

}  // namespace
}  // namespace everflame
