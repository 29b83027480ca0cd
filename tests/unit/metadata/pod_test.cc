#include "tests/unit/metadata/test_pods.h"
#include "userspace/metadata/kubernetes/pod_directory.h"

namespace everflame {
namespace {

using testing::ElementsAre;
using testing::Pair;

std::string WorkloadOfPod(const std::string& kind, const std::string& owner,
                          const std::string& labels = "") {
  return MakePod("etcd-node-1",
                 fmt::format(R"("labels":{{{}}},"ownerReferences":[{{"kind":"Other","name":"x"}},)"
                             R"({{"kind":"{}","name":"{}","controller":true}}])",
                             labels, kind, owner))
      .labels.at("workload");
}

TEST(ParsePod, NamesTheWorkloadWithoutReadingItsOwners) {
  EXPECT_EQ(WorkloadOfPod("ReplicaSet", "web-5d9", R"("pod-template-hash":"5d9")"), "web");
  EXPECT_EQ(WorkloadOfPod("ReplicaSet", "web-v2"), "web-v2");
  EXPECT_EQ(WorkloadOfPod("StatefulSet", "kafka-2"), "kafka-2");
  EXPECT_EQ(WorkloadOfPod("Job", "nightly-28575360"), "nightly");  // The minute of its creation.
  EXPECT_EQ(WorkloadOfPod("Job", "backfill-20240501"), "backfill-20240501");
  EXPECT_EQ(WorkloadOfPod("Node", "node-1"), "etcd");
  EXPECT_EQ(
      WorkloadOfPod("Pod", "etl-77-driver", R"("spark-role":"executor","spark-app-name":"etl")"),
      "etl");
  EXPECT_EQ(MakePod("alone").labels.at("workload"), "alone");
}

TEST(ParsePod, KeepsOnlyTheChosenLabels) {
  const std::optional<Pod> pod =
      ParsePod(PodJson("a", R"("labels":{"spark-role":"driver","team":"x"})"),
               {.copied_labels = {{"role", "spark-role"}, {"component", "component"}}});
  EXPECT_THAT(pod.value().labels, ElementsAre(Pair("namespace", "shop"), Pair("pod", "a"),
                                              Pair("role", "driver"), Pair("workload", "a")));
}

TEST(ParsePod, OptsOutOnlyForFalse) {
  for (const auto& [value, opted_out] :
       {std::pair{"false", true}, {" False", true}, {"true", false}, {"", false}}) {
    const auto annotations = fmt::format(R"("annotations":{{"everflame.io/profile":"{}"}})", value);
    EXPECT_EQ(MakePod("a", annotations).opted_out, opted_out) << value;
  }
}

TEST(ParsePod, KnowsEveryKindOfContainerAndItsRunBefore) {
  const Pod pod = MakePod("a", "", R"(
      "containerStatuses":[{"name":"main","containerID":"containerd://1",
                            "lastState":{"terminated":{"containerID":"containerd://2"}}},
                           {"name":"waiting"}],
      "initContainerStatuses":[{"name":"init","containerID":"cri-o://3"}],
      "ephemeralContainerStatuses":[{"name":"debug","containerID":"docker://4"}])");
  EXPECT_THAT(pod.containers, ElementsAre(Pair("1", "main"), Pair("2", "main"), Pair("3", "init"),
                                          Pair("4", "debug")));
}

TEST(ParsePod, TakesFieldsOfTheWrongTypeAsAbsent) {
  const Pod pod = MakePod("a", R"("labels":[1],"annotations":3,"ownerReferences":[null])",
                          R"("conditions":{"a":1},"startTime":"soon","containerStatuses":[7])");
  EXPECT_EQ(pod.labels.at("workload"), "a");
  EXPECT_EQ(pod.steps[kStarted], 0);
  for (const std::string& text :
       {std::string("[]"), std::string("{"), PodJson("a\\nb"), std::string(10'000, '[')}) {
    EXPECT_FALSE(ParsePod(text, {})) << text;
  }
}

// `count` copies of a JSON member or item, in which {} is the copy's number.
std::string Repeated(const std::string& pattern, int count) {
  std::string text;
  for (int i = 0; i < count; ++i)
    text += (i == 0 ? "" : ",") + fmt::format(fmt::runtime(pattern), i);
  return text;
}

TEST(ParsePod, SkipsTheLargePartsThatItDoesNotNeed) {
  const std::string pod = fmt::format(
      R"({{"metadata":{{"name":"a","uid":"a","managedFields":[{0}],"labels":{{"spec":"v"}}}},)"
      R"("spec":{{"tolerations":[{0}]}},"status":{{"containerStatuses":[)"
      R"({{"volumeMounts":[{0}],"name":"db","containerID":"docker://1"}}]}}}})",
      Repeated("{{}}", 40'000));
  const PodSchema schema{.copied_labels = {{"copy", "spec"}}};
  for (const Pod& parsed :
       {ParsePod(pod, schema).value(),
        ParsePodEvent(R"({"type":"ADDED","object":)" + pod + "}", schema).value().pod}) {
    EXPECT_EQ(parsed.labels.at("copy"), "v");
    EXPECT_THAT(parsed.containers, ElementsAre(Pair("1", "db")));
  }
}

TEST(ParsePod, KeepsTheNameOfAPodWithTooManyLabels) {
  const Pod pod =
      MakePod("a", R"("labels":{)" + Repeated(R"("k{}":"")", 20'000) + "}", StatusJson(true));
  EXPECT_EQ(pod.labels.at("pod"), "a");
  EXPECT_EQ(pod.steps[kReady], 0);  // It lies beyond the limit.
}

TEST(ParsePod, TakesNoDeeperNestingThanAnApiServerSends) {
  const auto nested = [](size_t depth) {
    return R"({"metadata":{"uid":"a","name":"a","resourceVersion":"7","managedFields":)" +
           std::string(depth, '[') + std::string(depth, ']') + "}}";
  };

  EXPECT_TRUE(ParsePod(nested(10'000), {}).has_value());
  EXPECT_FALSE(ParsePod(nested(20'000), {}).has_value());
  EXPECT_EQ(ParseListEnd(nested(30)).resource_version, "7");
  EXPECT_EQ(ParseListEnd(nested(31)).resource_version, "");
}

TEST(PodDirectory, FindsAStaticPodByItsHashAndAContainerByItsIdAlone) {
  const std::string hash(kStaticPodHashDigits, 'c');
  PodDirectory pods;
  pods.Put(MakePod("etcd-node-1",
                   R"("annotations":{"kubernetes.io/config.mirror":")" + hash + "\"}",
                   R"("containerStatuses":[{"name":"db","containerID":"docker://1"}])"));
  EXPECT_EQ(pods.Resolve({.pod_uid = hash}).Value("workload"), "etcd");
  EXPECT_EQ(pods.Resolve({.container_id = "1"}).Value("container"), "db");
  EXPECT_EQ(pods.Resolve({.container_id = "2"}), PodLabels{});
  EXPECT_EQ(pods.Resolve({}), PodLabels{});
  EXPECT_TRUE(pods.Resolve({.pod_uid = hash, .container_id = "2"}).may_be_late);
}

TEST(PodDirectory, NamesTheAgentsOwnContainer) {
  PodDirectory pods({}, {.pod_uid = "own", .name = "agent"});
  pods.Put(MakePod("own"));
  EXPECT_EQ(pods.Resolve({.is_below_root = true}).Value("container"), "agent");
  EXPECT_EQ(pods.Resolve({}), PodLabels{});
}

TEST(PodDirectory, KeepsAPodThatHasEndedForAWhile) {
  PodDirectory pods;
  pods.Put(MakePod("a"));
  pods.Remove("a", kSecond);
  pods.KeepOnly({}, PodDirectory::kKeepGoneNs);
  EXPECT_EQ(pods.live_pods(), 0);
  EXPECT_EQ(pods.Resolve({.pod_uid = "a"}).Value("pod"), "a");
  pods.KeepOnly({}, PodDirectory::kKeepGoneNs + 2 * kSecond);
  EXPECT_EQ(pods.Resolve({.pod_uid = "a"}).Value("pod"), "");
}

TEST(PodDirectory, MakesRoomOnlyAtTheCostOfPodsThatHaveEnded) {
  PodDirectory pods;
  for (size_t i = 0; i < PodDirectory::kMaxPods; ++i) pods.Put({.uid = std::to_string(i)});
  EXPECT_FALSE(pods.Put(MakePod("a")));
  pods.Remove("7", 0);
  EXPECT_TRUE(pods.Put(MakePod("a")));
  pods.Put({.uid = "8", .has_ended = true});
  EXPECT_TRUE(pods.Put(MakePod("b")));
  EXPECT_FALSE(pods.Put(MakePod("c")));
}

}  // namespace
}  // namespace everflame
