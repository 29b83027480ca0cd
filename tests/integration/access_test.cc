// The agent's configuration, its access rules and the description of its routes.
#include <gmock/gmock.h>
#include <re2/re2.h>
#include <yaml-cpp/yaml.h>

#include <csignal>
#include <fstream>

#include "tests/integration/support/recording.h"

namespace everflame::test {
namespace {

using Access = ScratchTest;

TEST_F(Access, ChecksAConfigurationAndSaysWhereEachOptionIsFrom) {
  std::ofstream("agent.yaml") << "window: 1s\nmax_depth: 1\nfrequency: 1\n";
  EXPECT_THAT(
      Output("EVERFLAME_CONFIG=agent.yaml EVERFLAME_MAX_DEPTH=2 everflame agent -aF3 "
             "--label a=1 --label b=2 --check-config | tr -s ' '"),
      testing::StartsWith("all from --all\nfrequency from --frequency\nlabel from --label\n"
                          "max-depth from EVERFLAME_MAX_DEPTH\nwindow from agent.yaml:1\n"));

  for (const auto& [arguments, advice] : std::map<std::string, std::string>{
           {"--listen :7979", "--token-file"},
           {"--listen :7979 --insecure-no-token=false", "--token-file"},
           {"--token-file /dev/null", "openssl rand"},
           {"--token-file ''", "is empty"},
           {"--tls-cert-file agent.yaml", "needs both"},
           {"--tls-cert-file agent.yaml --tls-key-file agent.yaml", "PEM"},
           {"--config missing.yaml", "missing.yaml"}}) {
    const Outcome outcome = Shell("everflame agent --check-config " + arguments);
    EXPECT_EQ(outcome.status, 2) << arguments;
    EXPECT_THAT(outcome.err, testing::HasSubstr(advice));
  }
  Output("everflame agent --check-config --listen :7979 --insecure-no-token");
}

TEST_F(Access, NeedsTheTokenBeyondLoopbackAndFollowsARenewedCertificate) {
  std::ofstream("session") << R"(
    ip link set lo up && ip address add 192.0.2.1/32 dev lo || exit
    certify() {
      openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=agent \
        -addext subjectAltName=IP:192.0.2.1 -keyout key.pem -out cert.pem 2>/dev/null
    }
    ask() {
      curl -s --noproxy '*' --cacert cert.pem --compressed -o answer -w '%{http_code} ' \
        "https://192.0.2.1:7979$1" "${@:2}"
    }
    certify; echo secret >token
    timeout 20 everflame agent --listen :7979; echo -n "$? "
    everflame agent --listen :7979 --token-file token --tls-cert-file cert.pem --tls-key-file key.pem 2>log &
    until grep -q 'listening on https' log; do kill -0 $! || exit; sleep 0.05; done
    ask /healthz; ask /metrics; grep -q '^process_cpu' answer || exit
    ask /debug/pprof/profile; ask /api/v1/profile -u :wrong
    ask /debug/pprof/ -u :secret -H 'Origin: https://192.0.2.1:7979'
    ask /debug/pprof/ -u :secret -H 'Origin: https://example.test'
    certify
    ask '/debug/pprof/profile?seconds=0.1' -H 'Authorization: Bearer secret'
    kill $!; wait $!
  )";
  EXPECT_EQ(Output(kInNewPidNamespace + "--net bash session"), "2 200 200 401 401 200 403 200 ");
}

// The URLs that a path stands for: one for each value of an enumerated parameter.
std::vector<std::string> UrlsOfOperation(const std::string& path, const YAML::Node& operation) {
  std::vector<std::string> values = {"1"};
  for (const YAML::Node& parameter : operation["parameters"]) {
    if (parameter["in"].as<std::string>("") == "path") {
      values = parameter["schema"]["enum"].as<std::vector<std::string>>(values);
    }
  }
  std::vector<std::string> urls;
  for (const std::string& value : values)
    RE2::GlobalReplace(&urls.emplace_back(path), "{\\w+}", value);
  return urls;
}

TEST_F(Access, ServesJustTheRoutesThatOpenApiDescribes) {
  Job agent(kInNewPidNamespace +
            "everflame agent --listen 127.0.0.1:0 --data-dir data --log-level debug");
  agent.Await("(listening) on");
  agent.SignalGroup(SIGTERM);
  const std::string log = agent.Finish().err;

  std::map<std::string, bool> is_served;  // By "METHOD URL".
  for (const auto& path : YAML::LoadFile(EVERFLAME_OPENAPI)["paths"]) {
    for (const auto& [key, method] :
         {std::pair{"get", "GET "}, {"post", "POST "}, {"delete", "DELETE "}}) {
      const YAML::Node operation = path.second[key];
      if (!operation) continue;
      for (const std::string& url : UrlsOfOperation(path.first.as<std::string>(), operation)) {
        is_served[method + url] = false;
      }
    }
  }
  ASSERT_FALSE(is_served.empty());
  re2::StringPiece rest = log;
  for (std::string method, pattern;
       RE2::FindAndConsume(&rest, R"(serving (\w+ )(\S+))", &method, &pattern);) {
    const RE2 route(method.append("(").append(pattern).append(")"));
    bool described = false;
    for (auto& [request, served] : is_served) {
      if (RE2::FullMatch(request, route)) described = served = true;
    }
    EXPECT_TRUE(described) << route.pattern() << " is missing from docs/openapi.yaml";
  }
  EXPECT_THAT(is_served, testing::Each(testing::Pair(testing::_, true)));
}

}  // namespace
}  // namespace everflame::test
