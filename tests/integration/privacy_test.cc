// What other users of the machine can learn from an agent, over real connections.
#include <gmock/gmock.h>

#include <csignal>
#include <fstream>

#include "tests/integration/support/recording.h"

namespace everflame::test {
namespace {

class Privacy : public ScratchTest {
 protected:
  static constexpr int kRoot = 0;
  static constexpr int kSudoUser = 4242;
  static constexpr int kNobody = 65534;

  // As sudo would start it, beside a busy program whose name would clear a terminal.
  void Start(const std::string& arguments) {
    std::ofstream("session") << R"sh(
      cp "$(command -v twin_a)" $'busy\e[2J' && { ./busy* 60 >/dev/null & }
      exec everflame agent -F 99 --window 1s "$@"
    )sh";
    agent_ = std::make_unique<Job>("env SUDO_UID=" + std::to_string(kSudoUser) + " " +
                                   kInNewPidNamespace + "bash session " + arguments);
    url_ = agent_->Await(R"(listening on (\S+)\s)");
  }

  // The whole answer, with its head.
  std::string Ask(int user, const std::string& route, const std::string& options = "") const {
    return Output("setpriv --clear-groups --regid 65534 --reuid " + std::to_string(user) +
                  " curl -q -sSgi --noproxy '*' " + options + " '" + url_ + route + "'");
  }

  bool MetricsNameAFunction(int user, const std::string& options = "") const {
    return Ask(user, "/metrics", options).find("spin_a") != std::string::npos;
  }

  static testing::Matcher<std::string> HasStatus(int status) {
    return testing::StartsWith("HTTP/1.1 " + std::to_string(status));
  }

  std::unique_ptr<Job> agent_;
  std::string url_;
};

TEST_F(Privacy, ADefaultAgentAnswersOnlyRootAndWhoRanSudo) {
  Start("--listen 127.0.0.1:0");
  ASSERT_TRUE(Eventually([&] {
    return Ask(kRoot, "/api/v1/profile?format=folded").find("spin_a") != std::string::npos;
  }));

  EXPECT_THAT(Ask(kSudoUser, "/api/v1/profile?format=folded"), testing::HasSubstr("spin_a"));
  for (const auto& [route, options] :
       {std::pair{"/api/v1/profile?format=folded", ""},
        {"/api/v1/threads", "-H 'Authorization: Bearer guess'"},
        {"/debug/pprof/profile?seconds=0.1", ""},
        {"/querier.v1.QuerierService/LabelNames", "-H 'Content-Type: application/json' -d {}"},
        {"/api/v1/captures", R"(-d '{"duration":"1s"}')"},
        {"/api/v1/captures/1", "-X DELETE"}}) {
    EXPECT_THAT(Ask(kNobody, route, options),
                testing::AllOf(HasStatus(401), testing::HasSubstr("you are user 65534"),
                               testing::HasSubstr("--token-file"),
                               testing::HasSubstr("WWW-Authenticate: Local-User")));
  }
  for (const char* route : {"/", "/healthz", "/readyz"}) {
    EXPECT_THAT(Ask(kNobody, route), HasStatus(200));
  }

  EXPECT_TRUE(Eventually([&] { return MetricsNameAFunction(kSudoUser); }));
  EXPECT_FALSE(MetricsNameAFunction(kNobody));
  EXPECT_THAT(Ask(kNobody, "/metrics"),
              testing::AllOf(HasStatus(200), testing::HasSubstr(R"(service_name="busy\\x1b[2J")"),
                             testing::Not(testing::HasSubstr("\x1b"))));
}

TEST_F(Privacy, AnAgentWithAUserOfItsOwnAnswersThatUserAndRoot) {
  const std::string capabilities = "+sys_admin,+sys_ptrace,+dac_read_search";
  const Job agent("env -u SUDO_UID " + kInNewPidNamespace + "setpriv --reuid 4343 --inh-caps " +
                  capabilities + " --ambient-caps " + capabilities +
                  " everflame agent --listen '[::1]:0'");
  url_ = agent.Await(R"(listening on (\S+)\s)");

  EXPECT_THAT(Ask(4343, "/api/v1/captures"), HasStatus(200));
  EXPECT_THAT(Ask(kRoot, "/api/v1/captures"), HasStatus(200));
  EXPECT_THAT(Ask(kSudoUser, "/api/v1/captures"), HasStatus(401));
}

TEST_F(Privacy, WithATokenOnlyItCountsAlsoForFunctionsInMetrics) {
  std::ofstream("token") << "secret\n";
  Start("--listen 127.0.0.1:0 --token-file token");
  ASSERT_TRUE(Eventually([&] { return MetricsNameAFunction(kNobody, "-u :secret"); }));

  EXPECT_FALSE(MetricsNameAFunction(kRoot));
  EXPECT_FALSE(MetricsNameAFunction(kRoot, "-u :wrong"));
  EXPECT_THAT(Ask(kRoot, "/metrics", "-u :wrong"), HasStatus(200));
  EXPECT_THAT(Ask(kRoot, "/api/v1/targets"), HasStatus(401));
  EXPECT_THAT(Ask(kNobody, "/api/v1/targets", "-u :secret"), HasStatus(200));
}

TEST_F(Privacy, NeitherAnAgentNorQuerySendsTheTokenToAStandIn) {
  std::ofstream("token") << "the-shared-secret\n";
  std::ofstream("stand_in.py") << R"(
from http.server import BaseHTTPRequestHandler, HTTPServer
class StandIn(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        print(self.requestline, self.headers, flush=True)
        self.send_response_only(200)
        self.send_header("X-Everflame-Instance", "stand-in")
        self.end_headers()
server = HTTPServer(("127.0.0.1", 0), StandIn)
print("port", server.server_port, flush=True)
server.serve_forever()
)";
  Job stand_in("python3 stand_in.py");
  const std::string peer = "http://127.0.0.1:" + stand_in.Await(R"(port (\d+)\s)");
  Start("--listen 127.0.0.1:0 --token-file token --peers " + peer);

  // The agent takes the signature of `query`, and then asks its peer.
  EXPECT_TRUE(Eventually([&] {  // Once a window has closed.
    return Shell("everflame query --token-file token -o all.pb.gz --agent " + url_).status == 0;
  }));
  Shell("everflame query --token-file token -o peer.pb.gz --agent " + peer);

  stand_in.SignalGroup(SIGTERM);
  EXPECT_THAT(stand_in.Finish().out,
              testing::AllOf(testing::ContainsRegex("/api/v1/profile.*local=true"),
                             testing::ContainsRegex("/api/v1/profile.*local=false"),
                             testing::Not(testing::HasSubstr("the-shared-secret"))));
}

TEST_F(Privacy, IsGivenUpWithInsecureNoToken) {
  Start("--listen 127.0.0.1:0 --insecure-no-token");
  EXPECT_THAT(Ask(kNobody, "/api/v1/captures"), HasStatus(200));
}

}  // namespace
}  // namespace everflame::test
