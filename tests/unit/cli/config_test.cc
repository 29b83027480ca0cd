#include "userspace/config/config.h"

#include <gmock/gmock.h>

#include <filesystem>
#include <fstream>
#include <random>

#include "userspace/base/files.h"
#include "userspace/config/options.h"

namespace everflame {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;

absl::StatusOr<AgentConfig> Resolve(const std::string& yaml, AgentInput input = {}) {
  const std::string path = fmt::format("{}{}-agent.yaml", testing::TempDir(), getpid());
  std::ofstream(path) << yaml;
  input.config_file = path;
  absl::StatusOr<AgentConfig> config = ResolveAgentConfig(input);
  std::filesystem::remove(path);
  return config;
}

AgentFlags FlagsOf(const std::string& yaml, const AgentInput& input = {}) {
  return Resolve(yaml, input).value().flags;
}

std::string SourceFile(const std::string& path) {
  return ReadFile(EVERFLAME_SOURCES "/" + path, 1 << 20).value();
}

TEST(AgentConfig, PrefersFlagsToVariablesAndVariablesToTheFile) {
  const AgentFlags flags = FlagsOf(
      "frequency: 1\nmax_depth: 1\nmax-disk: 1GiB\npeers: [a, b]\nnode_name: n\ndata_dir:\n",
      {.flags = {{"frequency", {"3"}}},
       .environment = {{"EVERFLAME_FREQUENCY", "2"},
                       {"EVERFLAME_MAX_DEPTH", "2"},
                       {"EVERFLAME_PEERS", "c, d"},
                       {"EVERFLAME_NODE_NAME", ""}}});
  EXPECT_EQ(flags.sampling.frequency_hz, 3);
  EXPECT_EQ(flags.sampling.max_depth, 2);
  EXPECT_EQ(flags.history.max_disk_bytes, 1 << 30);
  EXPECT_EQ(flags.node_name, "n");
  EXPECT_THAT(flags.peers.peers, ElementsAre("c", "d"));
}

TEST(AgentConfig, ReplacesTheTargetAsAWhole) {
  const TargetFlags target = FlagsOf("all: true", {.flags = {{"pid", {"1,2"}}}}).target;
  EXPECT_FALSE(target.all);
  EXPECT_THAT(target.pids, ElementsAre("1", "2"));
  EXPECT_EQ(FlagsOf("cgroup: a", {.environment = {{"EVERFLAME_ALL", "false"}}}).target.cgroup, "a");
}

TEST(AgentConfig, KeepsTheCommasOfSelectors) {
  const AgentFlags flags =
      FlagsOf("", {.environment = {{"EVERFLAME_INCLUDE", R"({a="1",b="2"})"},
                                   {"EVERFLAME_EXCLUDE", R"(['a="1"', 'b="2"'])"},
                                   {"EVERFLAME_LABEL", "a=1,b=2"}}});
  EXPECT_THAT(flags.include, ElementsAre(R"({a="1",b="2"})"));
  EXPECT_THAT(flags.exclude, ElementsAre(R"(a="1")", R"(b="2")"));
  EXPECT_THAT(flags.sampling.labels, ElementsAre("a=1", "b=2"));
}

TEST(AgentConfig, GivesStoresTheDefaultsButNeverASecondCredential) {
  const PushFlags push = FlagsOf(R"(
push_token_file: token
push_header: ["A: 1", B=2]
pyroscope:
  - http://plain
  - &own {url: "http://own", username: u, password_file: p, headers: {a: 3}}
parca: {url: "http://merged", <<: *own}
)")
                             .push;
  ASSERT_EQ(push.pyroscope.size(), 2);
  EXPECT_EQ(push.pyroscope[0].bearer_token_file, "token");
  EXPECT_EQ(push.pyroscope[1].bearer_token_file, "");
  EXPECT_THAT(push.pyroscope[1].headers, ElementsAre(Pair("B", "2"), Pair("a", "3")));
  EXPECT_EQ(push.parca.at(0).url, "http://merged");
  EXPECT_EQ(push.parca.at(0).username, "u");
}

TEST(AgentConfig, CountsCredentialsInAUrlOrAHeaderAsAStoresOwn) {
  const AgentFlags flags = FlagsOf(R"(
push_token_file: token
otlp:
  - http://u:p@own
  - {url: "http://own", headers: {authorization: Key k}}
  - http://plain/a@b
)");
  EXPECT_EQ(flags.push.otlp.at(0).bearer_token_file, "");
  EXPECT_EQ(flags.push.otlp.at(1).bearer_token_file, "");
  EXPECT_EQ(flags.push.otlp.at(2).bearer_token_file, "token");
}

TEST(AgentConfig, ReadsFilesAsEditorsSaveThem) {
  for (const char* yaml :
       {"\xEF\xBB\xBFwindow: 5s\r\nlabels:\r\n  a: no\r\n", "window: 5s\rlabel: a=no\r",
        "---\nWindow: '5s' # Short.\nlabels: [a=no]\n---\n",
        R"({"window": "5s", "labels": {"a": "no"}})"}) {
    EXPECT_EQ(FlagsOf(yaml).window, "5s") << yaml;
    EXPECT_THAT(FlagsOf(yaml).sampling.labels, ElementsAre("a=no")) << yaml;
  }
}

TEST(AgentConfig, NamesTheLineAndTheFixOfEachMistake) {
  for (const auto& [yaml, expected] : std::map<std::string, std::string>{
           {"retension: 1h", ":2: retension: unknown key; did you mean 'retention'?"},
           {"dataDir: a", "did you mean 'data_dir'?"},
           {"otlp:\n  url: a\n  tennant: b", ":4: tennant: unknown key; did you mean 'tenant'?"},
           {"otlp: {tenant: b}", ":2: otlp: a store needs a 'url'"},
           {"node_name: b", ":2: 'node_name' is set already, at "},
           {"node-name: b", ":2: node-name: set already, at "},
           {"retention: soon", ":2: retention: 'soon' is not a duration"},
           {"window: 1h", ":2: window: must be from 100ms to 5m"},
           {"frequency: 0", ":2: frequency: -F must be from 1"},
           {"all: maybe", ":2: all: write true or false"},
           {"pid: []", ":2: pid: is empty"},
           {"cgroup:", ":2: cgroup: is empty"},
           {"include: {a=\"b\"}", "put it in single quotes"},
           {"exclude:\n  - a=\"b\"\n  - a=~\"(\"", ":4: "},
           {R"(push_header: {A: "1\nB: 2"})", ":2: A: a header cannot hold line breaks"},
           {"labels:\n\ta: b", "not tabs"},
           {"peers: [a", "not YAML"},
           {"window:\u00a01s\nall: true", "no-break space"},
           {"data_dir: !env HOME", ":2: tags such as !env"},
           {"---\nwindow: 1s", ":3: a second document"},
           {"peers: &a [*a]", ":2: an alias is inside its own anchor"}}) {
    EXPECT_THAT(Message(Resolve("node_name: a\n" + yaml).status()), HasSubstr(expected));
  }
}

TEST(AgentConfig, RefusesFilesPastItsLimits) {
  std::string aliases = "a0: &a0 x\n";
  for (int i = 1; i < 12; ++i)
    aliases += fmt::format("a{0}: &a{0} [*a{1}, *a{1}, *a{1}, *a{1}]\n", i, i - 1);
  EXPECT_THAT(Message(Resolve(aliases).status()), HasSubstr("more than 10000 values"));
  EXPECT_THAT(Message(Resolve("peers: " + std::string(50'000, '[')).status()), HasSubstr("nested"));
  EXPECT_THAT(Message(Resolve(std::string(kMaxConfigBytes + 1, '#')).status()), HasSubstr("limit"));
}

TEST(AgentConfig, AcceptsOrExplainsEveryDamagedFile) {
  const std::string example = SourceFile("scripts/packaging/agent.yaml");
  ASSERT_EQ(FlagsOf(example).history.data_dir, "/var/lib/everflame");
  constexpr std::string_view kSyntax = "[]{}:,-?&*!|>'\"%\n\t\\\xff";
  std::mt19937 random(1);
  for (int round = 0; round < 300; ++round) {
    std::string yaml = example;
    for (int i = 0; i < 4; ++i) yaml[random() % yaml.size()] = kSyntax[random() % kSyntax.size()];
    const absl::Status status = Resolve(yaml).status();
    if (!status.ok()) {
      EXPECT_THAT(Message(status), HasSubstr("agent.yaml:")) << yaml;
    }
  }
}

TEST(AgentConfig, WarnsOfUnknownVariablesButNotOfThoseOfKubernetes) {
  AgentInput input;
  for (const std::string name : {"LISTN", "PORT", "PORT_7979_TCP_ADDR", "SERVICE_HOST",
                                 "PEERS_SERVICE_PORT_HTTP", "TOOLS"}) {
    input.environment["EVERFLAME_" + name] = "x";
  }
  EXPECT_THAT(Resolve("", input).value().warnings,
              ElementsAre(HasSubstr("did you mean EVERFLAME_LISTEN?")));
}

TEST(AgentConfig, HasEveryOptionInTheManual) {
  const std::string manual = SourceFile("docs/configuration.md");
  for (const AgentOption& option : AgentOptions()) {
    std::string key = fmt::format("`{}`", option.name);
    std::ranges::replace(key, '-', '_');
    EXPECT_NE(manual.find(key), std::string::npos) << key;
  }
}

}  // namespace
}  // namespace everflame
