// The agent's YAML files, and its variables.
#include <algorithm>

#include "tests/fuzz/scratch_file.h"
#include "tests/fuzz/target.h"
#include "userspace/base/text.h"
#include "userspace/config/config.h"
#include "userspace/config/kubeconfig.h"
#include "userspace/config/value.h"

namespace everflame::fuzz {
namespace {

// Returns how many values it has.
size_t CheckYamlTree(const ConfigValue& value, size_t depth = 0) {
  REQUIRE(depth <= kMaxConfigDepth && value.text.find('\0') == std::string::npos);
  size_t count = 1;
  for (const ConfigValue& item : value.items) {
    REQUIRE(value.kind == ConfigValue::Kind::kList ||
            std::ranges::count(value.items, item.key, &ConfigValue::key) == 1);
    count += CheckYamlTree(item, depth + 1);
  }
  return count;
}

// The file, then the variables, with a NUL before each.
bool RunConfig(std::string_view input) {
  const ScratchFile file(TakeUntil(input, '\0'));
  AgentInput given{.config_file = file.name()};
  for (std::string_view variable : Split(input, '\0')) {
    const std::string name(TakeUntil(variable, '='));
    given.environment["EVERFLAME_" + name] = variable;
  }
  const absl::StatusOr<AgentConfig> config = ResolveAgentConfig(given);
  if (!config.ok()) return false;
  const AgentFlags& flags = config->flags;
  REQUIRE(ParseSampling(flags.sampling).ok() && ListenAddress::Parse(flags.listen).ok());
  REQUIRE(flags.target.pids.empty() != config->origins.contains("pid"));
  for (const StoreOptions& store : flags.push.pyroscope) {
    REQUIRE(!store.url.empty());
    for (const auto& [name, value] : store.headers) REQUIRE(CheckHeader(name, value).ok());
  }
  return !flags.push.pyroscope.empty();
}

Inputs ConfigSeeds() {
  using std::string_literals::operator""s;
  return {R"(window: 15s
labels: {cluster: "a\tb"}
pids: [1, 2]
exclude: '{process=~"a|b"}'
push_header: ['X-Team: a']
pyroscope:
  - &first {url: 'http://a.example', headers: {X-Key: b}}
  - <<: *first
    tenant: c
)",
          "all: on\nmax_disk: 1GiB\nlisten: '[::1]:0'\n\0PYROSCOPE=[{url: a}, b]\0"
          "EVENTS=cpu,alloc\0FREQUENCY=99\0RETENSION=1h"s};
}

// The reader opens the files that these keys name.
bool NamesFileElsewhere(const ConfigValue& value) {
  for (const char* key :
       {"certificate-authority", "client-certificate", "client-key", "tokenFile"}) {
    if (value.key == key && value.text.find('/') != std::string::npos) return true;
  }
  return std::ranges::any_of(value.items, NamesFileElsewhere);
}

bool RunKubeconfig(std::string_view input) {
  const absl::StatusOr<ConfigValue> root = ParseYaml(std::string(input), "kubeconfig");
  if (!root.ok()) return false;
  REQUIRE(CheckYamlTree(*root) <= kMaxConfigValues);
  if (NamesFileElsewhere(*root)) return false;
  const ScratchFile file(input);
  const absl::StatusOr<ApiAccess> access = ReadKubeconfig(file.name());
  if (!access.ok()) return false;
  REQUIRE(access->server.starts_with("http") && !access->server.ends_with('/'));
  REQUIRE(CheckHeader("Authorization", access->token).ok());
  REQUIRE(access->tls.certificate.empty() == access->tls.key.empty());
  return !access->token.empty() && !access->tls.key.empty();
}

Inputs KubeconfigSeeds() {
  return {R"(current-context: a
contexts: [{name: a, context: {cluster: b, user: c}}]
clusters:
- name: b
  cluster:
    <<: [{server: 'https://api.example:6443/'}, {insecure-skip-tls-verify: no}]
    certificate-authority-data: &pem LS0tLS1CRUdJTiBB
users:
- name: c
  user:
    token: |
      sesame
    client-certificate-data: *pem
    client-key-data: *pem
)"};
}

}  // namespace

std::vector<Target> ConfigTargets() {
  return {{"config", 200, RunConfig, ConfigSeeds},
          {"kubeconfig", 300, RunKubeconfig, KubeconfigSeeds}};
}

}  // namespace everflame::fuzz
