#include <gmock/gmock.h>

#include <filesystem>
#include <fstream>

#include "userspace/agent/kubernetes.h"
#include "userspace/agent/memory.h"
#include "userspace/config/kubeconfig.h"

namespace everflame {
namespace {

using testing::HasSubstr;

class Credentials : public testing::Test {
 protected:
  Credentials() { EXPECT_NE(mkdtemp(directory_.data()), nullptr); }
  ~Credentials() override { std::filesystem::remove_all(directory_); }

  void Write(const std::string& name, const std::string& content) const {
    std::ofstream(directory_ + "/" + name) << content;
  }
  absl::StatusOr<ApiAccess> Read(const std::string& user, const std::string& cluster = "") const {
    Write("config", fmt::format(R"(apiVersion: v1
preferences: {{}}
current-context: second
contexts:
- {{name: first, context: {{cluster: gone, user: gone}}}}
- {{name: second, context: {{cluster: c, user: u}}}}
clusters:
- {{name: c, cluster: {{server: "https://127.0.0.1:6443/proxy/", {}}}}}
users:
- {{name: u, user: {{{}}}}}
)",
                                cluster, user));
    return ReadKubeconfig(directory_ + "/config");
  }

  std::string directory_ = testing::TempDir() + "kubeconfig-XXXXXX";
};

TEST_F(Credentials, ComeFromTheCurrentContextAndTheFilesBesideIt) {
  Write("token", "secret\n");
  const ApiAccess access =
      Read("tokenFile: token", "certificate-authority-data: LS0tLS1CRUdJTiBY").value();
  EXPECT_EQ(access.server, "https://127.0.0.1:6443/proxy");
  EXPECT_EQ(access.token, "secret");
  EXPECT_EQ(access.tls.authorities, "-----BEGIN X");
  EXPECT_FALSE(access.tls.trusts_anybody);
}

TEST_F(Credentials, ThatCannotBeUsedAreRefusedWithoutBeingShown) {
  for (const auto& [user, error] : {std::pair{"exec: {command: secret}", "is not supported"},
                                    {"client-key-data: secret!", "is not base64"},
                                    {"client-key-data: LS0tLS1CRUdJTiBY", "needs both"},
                                    {R"(token: "secret\nb")", "a single line"},
                                    {"tokenFile: absent", "absent"}}) {
    EXPECT_THAT(Message(Read(user).status()),
                testing::AllOf(HasSubstr(error), testing::Not(HasSubstr("secret"))));
  }
}

TEST_F(Credentials, OfAServiceAccountWorkOverIpv6) {
  const std::map<std::string, std::string> environment = {{"KUBERNETES_SERVICE_HOST", "::1"},
                                                          {"KUBERNETES_SERVICE_PORT", "443"}};
  EXPECT_THAT(Message(ReadServiceAccount(directory_, {}).status()), HasSubstr("--kubeconfig"));
  EXPECT_THAT(Message(ReadServiceAccount(directory_, environment).status()),
              HasSubstr("automountServiceAccountToken"));
  Write("token", "secret");
  Write("ca.crt", "-----BEGIN X");
  EXPECT_EQ(ReadServiceAccount(directory_, environment).value().server, "https://[::1]:443");
}

TEST(PodLabelOptions, GetNamesThatPrometheusAccepts) {
  EXPECT_EQ(ParsePodLabels({"spark-role", "app.kubernetes.io/name=app"}, {}).value(),
            (CopiedLabels{{"spark_role", "spark-role"}, {"app", "app.kubernetes.io/name"}}));
}

TEST(PodLabelOptions, CannotReplaceAnotherLabel) {
  for (const char* option : {"pod", "a=state", "team", "b=taken"}) {
    EXPECT_THAT(Message(ParsePodLabels({"taken", option}, {{"team", "x"}}).status()),
                HasSubstr("is taken"));
  }
}

TEST(PushQueues, ShareAQuarterOfTheMemoryLimitWithThoseForTraces) {
  const auto queue_bytes = [](const KubernetesFlags& kubernetes) {
    AgentFlags flags{.kubernetes = kubernetes};
    flags.push.pyroscope.resize(2);
    flags.push.otlp.resize(1);
    return WithPushQueuesFitted(flags, 96 << 20).push.queue_bytes;
  };

  EXPECT_EQ(queue_bytes({}), 8 << 20);
  EXPECT_EQ(queue_bytes({.enabled = true}), 6 << 20);
  EXPECT_EQ(queue_bytes({.kubeconfig = "config"}), 6 << 20);
}

}  // namespace
}  // namespace everflame
