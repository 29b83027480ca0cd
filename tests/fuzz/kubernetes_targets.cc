// What the API server sends, what the agent keeps of it, and the cgroup names that containers can
// choose.
#include <algorithm>
#include <cstdlib>

#include "tests/fuzz/target.h"
#include "userspace/base/clock.h"
#include "userspace/base/files.h"
#include "userspace/base/text.h"
#include "userspace/metadata/kubernetes/json_splitter.h"
#include "userspace/metadata/kubernetes/pod_claim.h"
#include "userspace/metadata/kubernetes/pod_journal.h"
#include "userspace/metadata/systemd_unit.h"
#include "userspace/process/cgroup.h"
#include "userspace/profile/names.h"

namespace everflame::fuzz {
namespace {

// The objects, and last what was around them.
std::vector<std::string> SplitJson(std::string_view json, int depth, size_t chunk_bytes) {
  std::vector<std::string> pieces;
  JsonSplitter splitter(depth, [&](std::string_view object) { pieces.emplace_back(object); });
  for (size_t done = 0; done < json.size(); done += chunk_bytes) {
    splitter.Feed(json.substr(done, chunk_bytes));
  }
  pieces.push_back(splitter.rest());
  return pieces;
}

bool RunJsonSplitter(std::string_view input) {
  bool found = false;
  for (const int depth : {0, 2}) {
    const std::vector<std::string> pieces = SplitJson(input, depth, input.size());
    REQUIRE(SplitJson(input, depth, 3) == pieces);
    for (const std::string& object : std::span(pieces).first(pieces.size() - 1)) {
      REQUIRE(object.starts_with('{') && input.find(object) != std::string_view::npos);
      REQUIRE(SplitJson(object, 0, object.size()) == std::vector<std::string>{object, "0"});
    }
    ParseListEnd(pieces.back());
    found |= pieces.size() > 2;
  }
  return found;
}

Inputs JsonSplitterSeeds() {
  return {
      R"({"metadata":{"resourceVersion":"7","continue":"x"},"items":[{"a":"}\"\\"},{"b":[{}]}]})",
      "{\"type\":\"BOOKMARK\"}\n{\"a\":\"{\"}\n"};
}

bool RunPodEvent(std::string_view input) {
  const absl::StatusOr<PodEvent> event = ParsePodEvent(input, {"node", {{"role", "spark-role"}}});
  if (!event.ok()) return false;
  const Pod& pod = event->pod;
  // These go into URLs and the journal.
  REQUIRE((pod.uid + event->resource_version).find_first_of(" \n/?&%") == std::string::npos);
  for (const auto& [name, value] : pod.labels) {
    REQUIRE(value.size() <= 253 && ToValidUtf8(value) == value);
  }
  PodJournal journal("", /*now_unix_ns=*/1);
  const bool was_reported = journal.Observe(pod).has_value();
  REQUIRE(!journal.Observe(pod));
  REQUIRE(!(journal.Remove(pod) && was_reported));
  return !pod.containers.empty();
}

Inputs PodEventSeeds() {
  constexpr std::string_view kEvent = R"({"type":"MODIFIED","object":{"metadata":{
"uid":"0a-1b","name":"web-5d-node","namespace":"shop","resourceVersion":"7",
"creationTimestamp":"2026-03-01T00:00:00Z","labels":{"pod-template-hash":"5d","spark-role":"x"},
"annotations":{"everflame.io/profile":"false"},"ownerReferences":[{"controller":true,OWNER}]},
"status":{"phase":"Running","startTime":"2026-03-01T00:00:02Z","conditions":[
{"type":"PodScheduled","status":"True","lastTransitionTime":"2026-03-01T00:00:01Z"},
{"type":"Ready","status":"True","lastTransitionTime":"2026-03-01T00:00:09Z"}],
"containerStatuses":[{"name":"app","containerID":"containerd://01","restartCount":0,
"state":{"running":{"startedAt":"2026-03-01T00:00:05Z"}}}]}}})";
  Inputs seeds;
  for (const char* owner : {R"("kind":"ReplicaSet","name":"web-5d")", R"("kind":"Node")",
                            R"("kind":"Job","name":"nightly-29538720")"}) {
    seeds.emplace_back(kEvent).replace(kEvent.find("OWNER"), 5, owner);
  }
  return seeds;
}

// Whatever the file held, the next agent knows what this one did, unless a later release wrote it.
bool RunPodJournal(std::string_view input) {
  std::string directory = "scratch-XXXXXX";
  REQUIRE(mkdtemp(directory.data()) != nullptr);
  const std::string path = directory + "/" + PodJournal::kFileName;
  REQUIRE(ReplacePrivateFileDurably(path, input).ok());
  Pod pod{.uid = "0a-1b", .opted_out = true};
  for (const auto name : {names::kNamespace, names::kPod, names::kWorkload}) {
    pod.labels.emplace(name, "a");
  }
  pod.steps.fill(9 * kSecond);

  PodJournal journal(directory, kSecond);
  const bool has_read = !journal.OptedOutUids().empty();
  journal.Observe(pod);
  REQUIRE(journal.Save().ok());
  std::string_view rest = input;
  if (TakeUntil(rest, ' ') == PodJournal::kFileName &&
      ParseInteger<int>(TakeUntil(rest, '\n')).value_or(0) > 1) {
    REQUIRE(ReadFile(path, input.size() + 1).value() == input);
  } else {
    PodJournal next(directory, kSecond);
    REQUIRE(next.OptedOutUids() == journal.OptedOutUids() && !next.Observe(pod));
    next.KeepOnly({});
    REQUIRE(next.OptedOutUids().empty());
  }
  REQUIRE(unlink(path.c_str()) == 0 && rmdir(directory.c_str()) == 0);
  return has_read;
}

Inputs PodJournalSeeds() {
  return {"everflame-pods 1\nreported 0a-1c\nreported 2d\nopted-out 2d\nnew-fact 3e\nend\n"};
}

bool RunCgroups(std::string_view input) {
  const std::string_view path = PickCgroupPath(input);
  REQUIRE(input.find(SystemdServiceOf(path)) != std::string_view::npos);
  std::string_view mounts = input;
  const std::string_view memberships = TakeUntil(mounts, '\0');
  const OwnContainer self = FindOwnContainer(memberships, mounts);
  const PodClaim claim = ClaimOfCgroups(input);
  REQUIRE(claim.container_id.empty() || IsHex(claim.container_id, kContainerIdDigits));
  REQUIRE(claim.pod_uid.find_first_not_of("0123456789abcdef-") == std::string::npos);

  // A container cannot pose as another by the names of the cgroups that it makes.
  const std::string own = fmt::format("/kubepods/pod{:032}/{:064}", 1, 2);
  REQUIRE(ClaimOfCgroupPath(own + "/" + std::string(input)) == ClaimOfCgroupPath(own));
  return !claim.empty() || !self.name.empty();
}

Inputs CgroupSeeds() {
  const std::string uid = "01234567_89ab_cdef_0123_456789abcdef";
  const std::string id(kContainerIdDigits, 'a');
  return {
      fmt::format("0::/kubepods.slice/kubepods-burstable-pod{}.slice/crio-{}.scope\n", uid, id),
      fmt::format("1:name=systemd:/system.slice/a.service/kubepods-pod{}.slice:cri:{}", uid, id),
      fmt::format("0::/../../pod{}/{} (deleted)\n2:cpu:/docker/{}", uid, id, id),
      std::string("0::/\n") + '\0' + "1 2 0:1 /pods/u/containers/c/1 /dev/termination-log rw"};
}

}  // namespace

std::vector<Target> KubernetesTargets() {
  return {{"json_splitter", 1000, RunJsonSplitter, JsonSplitterSeeds},
          {"pod_events", 1000, RunPodEvent, PodEventSeeds},
          {"pod_journal", 500, RunPodJournal, PodJournalSeeds},
          {"cgroups", 2000, RunCgroups, CgroupSeeds}};
}

}  // namespace everflame::fuzz
