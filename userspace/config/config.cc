#include "userspace/config/config.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <re2/re2.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>

#include "userspace/base/files.h"
#include "userspace/base/text.h"
#include "userspace/config/names.h"
#include "userspace/config/options.h"
#include "userspace/config/setters.h"
#include "userspace/net/url.h"

namespace everflame {
namespace {

constexpr std::string_view kVariablePrefix = "EVERFLAME_";

using OptionTable = std::vector<AgentOption>;
using ConfigLayer = std::map<std::string, ConfigValue>;  // By the options' names.

std::string VariableOf(std::string_view option) {
  std::string name = absl::AsciiStrToUpper(AbslView(option));
  std::ranges::replace(name, '-', '_');
  return std::string(kVariablePrefix) + name;
}

std::vector<std::string> NamesIn(const OptionTable& options) {
  std::vector<std::string> names;
  for (const AgentOption& option : options) names.emplace_back(option.name);
  return names;
}

ConfigValue TextValue(const std::string& origin, std::string_view text) {
  return {.kind = ConfigValue::Kind::kText, .origin = origin, .text = std::string(text)};
}

ConfigLayer LayerOfFlags(const OptionTable& options, const AgentInput& input) {
  ConfigLayer layer;
  for (const AgentOption& option : options) {
    const auto given = input.flags.find(std::string(option.name));
    if (given == input.flags.end()) continue;
    ConfigValue list{.kind = ConfigValue::Kind::kList, .origin = "--" + given->first};
    for (const std::string& text : given->second)
      list.items.push_back(TextValue(list.origin, text));
    layer[given->first] = option.is_list() ? list : list.items.back();
  }
  return layer;
}

absl::StatusOr<ConfigValue> ValueOfVariable(const AgentOption& option, const std::string& name,
                                            std::string text) {
  if (!option.is_list()) return TextValue(name, text);
  if (Trim(text).starts_with('[')) return ParseYaml(text, name);
  if (option.shape != AgentOption::Shape::kPhrases) std::ranges::replace(text, ',', '\n');
  ConfigValue list{.kind = ConfigValue::Kind::kList, .origin = name};
  for (const std::string_view item : Split(text, '\n')) list.items.push_back(TextValue(name, item));
  return list;
}

// Templates write an empty value for what is not set. For a target, that would mean every process.
bool CountsAsUnset(const AgentOption& option, const ConfigValue& value) {
  const bool is_text = value.kind == ConfigValue::Kind::kText;
  return (value.kind == ConfigValue::Kind::kNothing || (is_text && value.text.empty())) &&
         option.group != kTargetGroup;
}

absl::StatusOr<ConfigLayer> LayerOfEnvironment(const OptionTable& options,
                                               const AgentInput& input) {
  ConfigLayer layer;
  for (const AgentOption& option : options) {
    const auto given = input.environment.find(VariableOf(option.name));
    if (given == input.environment.end() || CountsAsUnset(option, TextValue({}, given->second)))
      continue;
    ASSIGN_OR_RETURN(layer[std::string(option.name)],
                     ValueOfVariable(option, given->first, given->second));
  }
  return layer;
}

// Only a warning, since the prefix is not ours alone.
std::vector<std::string> WarnOfUnknownVariables(const OptionTable& options,
                                                const AgentInput& input) {
  // Kubernetes describes each Service whose name begins with ours; the others are the scripts'.
  const RE2 not_options("(.*_)?(SERVICE_HOST|(SERVICE_)?PORT(_.*)?)|TOOLS|WERROR|KERNEL(_TESTS)?");
  std::vector<std::string> known = NamesIn(options);
  known.emplace_back("config");
  std::vector<std::string> warnings;
  for (const auto& [variable, text] : input.environment) {
    if (!variable.starts_with(kVariablePrefix)) continue;
    const std::string name = variable.substr(kVariablePrefix.size());
    if (std::ranges::count(known, variable, VariableOf) != 0 || RE2::FullMatch(name, not_options))
      continue;
    const std::optional<std::string> nearest = NearestName(name, known);
    warnings.push_back(fmt::format("{} is not an option and is ignored{}", ToPrintable(variable),
                                   nearest ? "; did you mean " + VariableOf(*nearest) + "?" : ""));
  }
  return warnings;
}

absl::StatusOr<ConfigLayer> LayerOfFile(const OptionTable& options, const std::string& path) {
  const absl::StatusOr<std::string> yaml = ReadFile(path, kMaxConfigBytes);
  if (!yaml.ok()) return InvalidInput("--config: {}", Message(yaml.status()));
  ASSIGN_OR_RETURN(ConfigValue root, ParseYaml(*yaml, path));
  if (root.kind != ConfigValue::Kind::kMap && root.kind != ConfigValue::Kind::kNothing) {
    return root.Error("expected options, one to a line, such as 'window: 10s'");
  }
  for (ConfigValue& item : root.items) {
    // A flag that is repeated has a singular name, which reads badly above a list.
    const std::string key = CanonicalKey(item.key);
    if (key == "labels" || key == "pids" || key == "push-headers" || key == "pod-labels") {
      item.key.pop_back();
    }
  }
  RETURN_IF_ERROR(CheckKeys(root, NamesIn(options)));
  ConfigLayer layer;
  for (ConfigValue& item : root.items) {
    const std::string name = CanonicalKey(item.key);
    if (!CountsAsUnset(*std::ranges::find(options, name, &AgentOption::name), item)) {
      layer[name] = std::move(item);
    }
  }
  return layer;
}

// The options for the target are one choice, so a layer that makes it replaces them all.
void FillFromBelow(const OptionTable& options, ConfigLayer below, ConfigLayer& layer) {
  const bool has_target = std::ranges::any_of(options, [&](const AgentOption& option) {
    const auto set = layer.find(std::string(option.name));
    TargetFlags target;
    if (option.group != kTargetGroup || set == layer.end()) return false;
    return option.name != "all" || !SetSwitch(set->second, target.all).ok() || target.all;
  });
  for (const AgentOption& option : options) {
    if (has_target && option.group == kTargetGroup) below.erase(std::string(option.name));
  }
  layer.merge(below);
}

bool HasOwnCredentials(const StoreOptions& store) {
  const absl::StatusOr<Url> url = Url::Parse(store.url);  // The store's client reports a bad one.
  const auto authorizes = [](const auto& header) {
    return absl::EqualsIgnoreCase(header.first, "Authorization");
  };
  return !store.bearer_token_file.empty() || !store.username.empty() ||
         !store.password_file.empty() || (url.ok() && !url->credentials.empty()) ||
         std::ranges::any_of(store.headers, authorizes);
}

void FillStore(const StoreOptions& defaults, StoreOptions& store) {
  if (store.ca_file.empty()) store.ca_file = defaults.ca_file;
  if (store.tenant.empty()) store.tenant = defaults.tenant;
  // A store with credentials of its own must not be sent those that are meant for the others.
  if (!HasOwnCredentials(store)) {
    store.bearer_token_file = defaults.bearer_token_file;
    store.username = defaults.username;
    store.password_file = defaults.password_file;
  }
  for (const auto& header : defaults.headers) {
    const auto has_name = [&](const auto& own) {
      return absl::EqualsIgnoreCase(own.first, header.first);
    };
    if (std::ranges::none_of(store.headers, has_name)) store.headers.insert(header);
  }
}

void FillDefaults(AgentFlags& flags) {
  for (auto* stores : flags.push.All()) {
    for (StoreOptions& store : *stores) FillStore(flags.store_defaults, store);
  }
  if (std::array<char, HOST_NAME_MAX + 1> host{};
      flags.node_name.empty() && gethostname(host.data(), HOST_NAME_MAX) == 0) {
    flags.node_name = host.data();
  }
}

std::optional<std::string> ConfigFileOf(const AgentInput& input) {
  const auto variable = input.environment.find(VariableOf("config"));
  if (input.config_file || variable == input.environment.end() || variable->second.empty()) {
    return input.config_file;
  }
  return variable->second;
}

}  // namespace

absl::StatusOr<AgentConfig> ResolveAgentConfig(const AgentInput& input) {
  const OptionTable options = AgentOptions();
  ConfigLayer values = LayerOfFlags(options, input);
  ASSIGN_OR_RETURN(ConfigLayer environment, LayerOfEnvironment(options, input));
  FillFromBelow(options, std::move(environment), values);
  if (const std::optional<std::string> path = ConfigFileOf(input)) {
    ASSIGN_OR_RETURN(ConfigLayer file, LayerOfFile(options, *path));
    FillFromBelow(options, std::move(file), values);
  }

  AgentConfig config{.warnings = WarnOfUnknownVariables(options, input)};
  for (const AgentOption& option : options) {
    const auto value = values.find(std::string(option.name));
    if (value == values.end()) continue;
    RETURN_IF_ERROR(option.set(value->second, config.flags));
    config.origins[value->first] = value->second.origin;
  }
  FillDefaults(config.flags);
  return config;
}

std::map<std::string, std::string> OwnEnvironment() {
  std::map<std::string, std::string> variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    std::string_view value = *entry;
    const std::string_view name = TakeUntil(value, '=');
    variables.emplace(name, value);
  }
  return variables;
}

}  // namespace everflame
