#include "userspace/config/kubeconfig.h"

#include <absl/strings/escaping.h>

#include <filesystem>

#include "userspace/base/files.h"
#include "userspace/base/text.h"
#include "userspace/config/setters.h"
#include "userspace/net/url.h"

namespace everflame {
namespace {

constexpr size_t kMaxCredentialBytes = size_t{1} << 20;

// Null if it is absent or empty, as kubectl treats both alike.
const ConfigValue* Setting(const ConfigValue& map, std::string_view key) {
  const auto found = std::ranges::find(map.items, key, &ConfigValue::key);
  return found == map.items.end() || (found->text.empty() && found->items.empty()) ? nullptr
                                                                                   : &*found;
}

std::string SettingText(const ConfigValue& map, std::string_view key) {
  const ConfigValue* value = Setting(map, key);
  return value != nullptr ? std::string(Trim(value->text)) : "";
}

absl::StatusOr<std::string> CheckedToken(std::string_view text, std::string_view origin) {
  std::string token(Trim(text));
  if (CheckHeader("Authorization", token).ok()) return token;
  return InvalidInput("{}: a token must be a single line", origin);
}

class Kubeconfig {
 public:
  Kubeconfig(std::string path, ConfigValue root) : path_(std::move(path)), root_(std::move(root)) {}

  absl::StatusOr<ApiAccess> Read() const {
    const std::string current = SettingText(root_, "current-context");
    if (current.empty()) {
      return InvalidInput("{} has no current-context; set one with kubectl config use-context",
                          path_);
    }
    ApiAccess access;
    ASSIGN_OR_RETURN(const ConfigValue context, Named("context", current));
    ASSIGN_OR_RETURN(const ConfigValue cluster, Named("cluster", SettingText(context, "cluster")));
    RETURN_IF_ERROR(ReadCluster(cluster, access));
    if (Setting(context, "user") == nullptr) return access;
    ASSIGN_OR_RETURN(const ConfigValue user, Named("user", SettingText(context, "user")));
    RETURN_IF_ERROR(ReadUser(user, access));
    return access;
  }

 private:
  absl::StatusOr<ConfigValue> Named(const std::string& kind, const std::string& name) const {
    if (const ConfigValue* list = Setting(root_, kind + "s")) {
      for (const ConfigValue& item : list->items) {
        if (SettingText(item, "name") != name) continue;
        const ConfigValue* settings = Setting(item, kind);
        return settings != nullptr ? *settings : ConfigValue{.origin = item.origin};
      }
    }
    return InvalidInput("{} has no {} called '{:.64}'", path_, kind, ToPrintable(name));
  }

  // A relative path starts at the kubeconfig's directory.
  absl::StatusOr<std::string> ReadNamedFile(const ConfigValue& name) const {
    absl::StatusOr<std::string> content =
        ReadFile(std::filesystem::path(path_).parent_path() / name.text, kMaxCredentialBytes);
    return content.ok() ? content : name.Error(ToPrintable(Message(content.status())));
  }

  absl::StatusOr<std::string> ReadPem(const ConfigValue& map, const std::string& key) const {
    std::string pem;
    const ConfigValue* source = Setting(map, key + "-data");
    if (source != nullptr) {
      if (!absl::Base64Unescape(source->text, &pem)) return source->Error("is not base64");
    } else if (source = Setting(map, key); source != nullptr) {
      ASSIGN_OR_RETURN(pem, ReadNamedFile(*source));
    }
    if (source == nullptr || pem.find("-----BEGIN ") != std::string::npos) return pem;
    return source->Error("holds nothing in PEM format");
  }

  static absl::Status Refuse(const ConfigValue& map, std::initializer_list<const char*> keys,
                             std::string_view advice) {
    for (const char* key : keys) {
      if (const ConfigValue* value = Setting(map, key)) {
        return value->Error(fmt::format("is not supported; {}", advice));
      }
    }
    return absl::OkStatus();
  }

  absl::Status ReadCluster(const ConfigValue& cluster, ApiAccess& access) const {
    RETURN_IF_ERROR(Refuse(cluster, {"proxy-url", "tls-server-name"},
                           "set server to a direct address that its certificate names"));
    const absl::StatusOr<Url> url = Url::Parse(SettingText(cluster, "server"));
    if (!url.ok()) return cluster.Error("server: " + Message(url.status()));
    access.server = url->ForLog();
    while (access.server.ends_with('/')) access.server.pop_back();
    ASSIGN_OR_RETURN(access.tls.authorities, ReadPem(cluster, "certificate-authority"));
    const ConfigValue* insecure = Setting(cluster, "insecure-skip-tls-verify");
    return insecure != nullptr ? SetSwitch(*insecure, access.tls.trusts_anybody) : absl::OkStatus();
  }

  absl::Status ReadUser(const ConfigValue& user, ApiAccess& access) const {
    RETURN_IF_ERROR(Refuse(user, {"exec", "auth-provider", "username", "as"},
                           "give this user a token, a tokenFile or a client certificate"));
    std::string token = SettingText(user, "token");
    if (const ConfigValue* file = Setting(user, "tokenFile")) {
      ASSIGN_OR_RETURN(token, ReadNamedFile(*file));
    }
    ASSIGN_OR_RETURN(access.token, CheckedToken(token, user.origin));
    ASSIGN_OR_RETURN(access.tls.certificate, ReadPem(user, "client-certificate"));
    ASSIGN_OR_RETURN(access.tls.key, ReadPem(user, "client-key"));
    if (access.tls.certificate.empty() == access.tls.key.empty()) return absl::OkStatus();
    return user.Error("needs both a client-certificate and a client-key");
  }

  const std::string path_;
  const ConfigValue root_;
};

}  // namespace

absl::StatusOr<ApiAccess> ReadKubeconfig(const std::string& path) {
  ASSIGN_OR_RETURN(const std::string yaml, ReadFile(path, kMaxConfigBytes));
  ASSIGN_OR_RETURN(ConfigValue root, ParseYaml(yaml, path));
  return Kubeconfig(path, std::move(root)).Read();
}

absl::StatusOr<ApiAccess> ReadServiceAccount(
    const std::string& directory, const std::map<std::string, std::string>& environment) {
  const auto host = environment.find("KUBERNETES_SERVICE_HOST");
  const auto port = environment.find("KUBERNETES_SERVICE_PORT");
  if (host == environment.end() || port == environment.end()) {
    return InvalidInput(
        "KUBERNETES_SERVICE_HOST or _PORT is not set; outside a pod, give --kubeconfig");
  }
  const absl::StatusOr<std::string> token = ReadFile(directory + "/token", kMaxCredentialBytes);
  if (!token.ok()) {
    return InvalidInput("{}; set the pod's automountServiceAccountToken, or give --kubeconfig",
                        Message(token.status()));
  }
  const bool is_ipv6 = host->second.find(':') != std::string::npos;
  ApiAccess access{.server = fmt::format("https://{}:{}",
                                         is_ipv6 ? "[" + host->second + "]" : host->second,
                                         port->second)};
  ASSIGN_OR_RETURN(access.token, CheckedToken(*token, directory + "/token"));
  ASSIGN_OR_RETURN(access.tls.authorities, ReadFile(directory + "/ca.crt", kMaxCredentialBytes));
  return access;
}

}  // namespace everflame
