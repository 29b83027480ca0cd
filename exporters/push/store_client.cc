#include "exporters/push/store_client.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/match.h>
#include <absl/strings/str_replace.h>
#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <ctime>

#include "exporters/push/grpc.h"
#include "exporters/push/stable_hash.h"
#include "userspace/base/files.h"
#include "userspace/base/text.h"

namespace everflame {
namespace {

constexpr const char* kTenantHeader = "X-Scope-OrgID";
constexpr const char* kGrpcHint =
    "; is this a port for gRPC? Write grpcs:// if it has TLS, and grpc:// if not";
constexpr size_t kMaxTenantBytes = 150;
constexpr size_t kMaxSecretBytes = size_t{16} << 10;
constexpr size_t kMaxCaFileBytes = size_t{8} << 20;

absl::StatusOr<std::string> ReadStoreSecret(const std::string& path) {
  ASSIGN_OR_RETURN(std::string secret, ReadFile(path, kMaxSecretBytes));
  absl::StripAsciiWhitespace(&secret);
  if (secret.empty() || std::ranges::any_of(secret, absl::ascii_iscntrl)) {
    return InvalidInput("{} must hold the secret as its only line", path);
  }
  return secret;
}

absl::Status CheckAuthentication(const StoreOptions& options, const Url& url) {
  const std::array ways = {!options.bearer_token_file.empty(), !options.username.empty(),
                           !url.credentials.empty()};
  if (std::ranges::count(ways, true) > 1) {
    return InvalidInput("give only one of a bearer token, a username and credentials in the URL");
  }
  if (options.username.empty() != options.password_file.empty()) {
    return InvalidInput("basic authentication needs both a username and a password file");
  }
  if (options.username.find(':') != std::string::npos) {
    return InvalidInput("a username cannot hold ':'; the password goes into the password file");
  }
  return absl::OkStatus();
}

absl::Status CheckExtraHeaders(const StoreOptions& options, const Url& url,
                               const HttpHeaders& own_headers) {
  std::vector<std::string> taken = {"Content-Type", "Content-Encoding",  "Content-Length",
                                    "Connection",   "Transfer-Encoding", "User-Agent",
                                    "Expect",       "Accept-Encoding"};
  for (const auto& [name, value] : own_headers) taken.push_back(name);
  if (!options.tenant.empty()) taken.emplace_back(kTenantHeader);
  if (!(options.bearer_token_file + options.username + url.credentials).empty()) {
    taken.emplace_back("Authorization");
  }
  for (const auto& [name, value] : options.headers) {
    RETURN_IF_ERROR(CheckHeader(name, value));
    for (const std::string& own : taken) {
      if (!absl::EqualsIgnoreCase(name, own)) continue;
      return InvalidInput("the agent sets header {} itself; remove it from the extra headers", own);
    }
  }
  if (options.tenant.size() > kMaxTenantBytes) {
    return InvalidInput("a tenant can be at most {} bytes long", kMaxTenantBytes);
  }
  return CheckHeader(kTenantHeader, options.tenant);
}

bool IsGrpcUrl(std::string_view url) {
  return url.starts_with("grpc://") || url.starts_with("grpcs://");
}

absl::StatusOr<Url> CompleteUrl(std::string text, const Protocol& protocol) {
  const bool is_grpc = IsGrpcUrl(text);
  if (is_grpc && protocol.grpc_path.empty()) {
    return InvalidInput("this kind of store takes no gRPC; give its http:// or https:// URL");
  }
  if (RE2::PartialMatch(text, "^[^?]*,\\s*(http|grpc)s?://")) {
    return InvalidInput("give one URL, and repeat the option for each further store");
  }
  if (is_grpc) text.replace(0, 4, "http");
  if (!protocol.grpc_path.empty() && !text.starts_with("http://") &&
      !text.starts_with("https://")) {
    return InvalidInput("a URL must start with http://, https://, grpc:// or grpcs://");
  }
  ASSIGN_OR_RETURN(Url url, Url::Parse(text));
  if (is_grpc && !url.query.empty()) {
    return InvalidInput("a gRPC URL cannot have a query; give a key with --push-header");
  }
  if (protocol.path_is_default && !url.path.empty()) return url;
  const std::string& path = is_grpc ? protocol.grpc_path : protocol.path;
  while (url.path.ends_with('/')) url.path.pop_back();
  if (!url.path.ends_with(path)) url.path += path;
  return url;
}

HttpHeaders OwnHeaders(const StoreOptions& options, const Protocol& protocol) {
  return IsGrpcUrl(options.url) ? GrpcHeaders(protocol.is_gzipped) : protocol.headers;
}

// Parca responds to any path that it does not know with its web page, and so do login proxies.
bool IsWebPage(const ClientResponse& response) {
  return Trim(response.body).starts_with('<') ||
         (!response.body.empty() &&
          absl::StartsWithIgnoreCase(AbslView(response.Header("content-type")), "text/html"));
}

// For a port that speaks another protocol. libcurl takes a gRPC server's answer for HTTP/0.9.
std::string_view HintAtProtocol(const absl::Status& failure) {
  if (ServerLacksTls(failure)) return "; it does not speak TLS, so try http://";
  return absl::StrContains(failure.message(), "HTTP/0.9") ? "; this may be its port for gRPC" : "";
}

// 429 mostly means "too often", but a request above a store's burst size gets it too.
bool BlamesSize(std::string_view response) {
  const std::string text = absl::AsciiStrToLower(AbslView(response));
  return std::ranges::any_of(std::array{"too large", "too big", "larger than", "size", "burst"},
                             [&](const char* words) { return absl::StrContains(text, words); });
}

}  // namespace

absl::StatusOr<std::unique_ptr<StoreClient>> StoreClient::Create(StoreOptions options,
                                                                 const Protocol& protocol) {
  ASSIGN_OR_RETURN(Url url, CompleteUrl(options.url, protocol));
  const bool is_grpc = IsGrpcUrl(options.url);
  RETURN_IF_ERROR(CheckAuthentication(options, url));
  RETURN_IF_ERROR(CheckExtraHeaders(options, url, OwnHeaders(options, protocol)));
  if (!options.ca_file.empty()) {
    ASSIGN_OR_RETURN(const std::string pem, ReadFile(options.ca_file, kMaxCaFileBytes));
    if (!absl::StrContains(pem, "CERTIFICATE-----")) {
      return InvalidInput("{} holds no certificate in PEM format", options.ca_file);
    }
  }
  std::unique_ptr<StoreClient> client(
      new StoreClient(std::move(options), std::move(url), is_grpc, protocol));
  RETURN_IF_ERROR(client->ReadCredentials().status());
  return client;
}

std::string StoreClient::address() const {
  return is_grpc_ ? url_.ForLog().replace(0, 4, "grpc") : url_.ForLog();
}

std::string StoreClient::Fingerprint() const {
  std::string text =
      fmt::format("{}\n{}\n{}\n{}", url_.ForRequest(), options_.tenant, options_.username,
                  url_.credentials.substr(0, url_.credentials.find(':')));
  for (const auto& [name, value] : options_.headers) text += fmt::format("\n{}:{}", name, value);
  return fmt::format("{:016x}", StableHash(text));
}

absl::StatusOr<StoreClient::Credentials> StoreClient::ReadCredentials() const {
  if (!options_.bearer_token_file.empty()) {
    ASSIGN_OR_RETURN(std::string token, ReadStoreSecret(options_.bearer_token_file));
    return Credentials{"Bearer", std::move(token)};
  }
  std::string pair = url_.credentials;
  if (!options_.username.empty()) {
    ASSIGN_OR_RETURN(const std::string password, ReadStoreSecret(options_.password_file));
    pair = options_.username + ":" + password;
  }
  if (pair.empty()) return Credentials{};
  return Credentials{"Basic", absl::Base64Escape(pair), pair.substr(pair.find(':') + 1)};
}

bool StoreClient::Responds(std::function<bool()> cancelled) const {
  return StoreClient(options_, url_, is_grpc_, protocol_)
      .Post("", std::move(cancelled))
      .has_response;
}

Delivery StoreClient::Post(std::string body, std::function<bool()> cancelled,
                           std::function<bool()> awaits_late_response) {
  std::vector<std::string> bodies;
  bodies.push_back(std::move(body));
  return PostEach(std::move(bodies), std::move(cancelled), std::move(awaits_late_response)).front();
}

Delivery StoreClient::PostSeries(const Payload& payload, std::function<bool()> cancelled,
                                 std::function<bool()> awaits_late_response) {
  std::vector<std::string> bodies;
  bodies.reserve(payload.series_count());
  for (size_t index = 0; index < payload.series_count(); ++index) {
    bodies.push_back(payload.Only({&index, 1})->Body());
  }
  return JoinDeliveries(
      PostEach(std::move(bodies), std::move(cancelled), std::move(awaits_late_response)));
}

std::vector<Delivery> StoreClient::PostEach(std::vector<std::string> bodies,
                                            std::function<bool()> cancelled,
                                            std::function<bool()> awaits_late_response) {
  const absl::StatusOr<Credentials> credentials = ReadCredentials();
  if (!credentials.ok()) {  // The file may be in the middle of being replaced.
    return std::vector(bodies.size(), Delivery{.result = Delivery::kUnavailable,
                                               .problem = Message(credentials.status())});
  }
  for (std::string& body : bodies) {
    if (is_grpc_) {
      body = GrpcFrame(body, protocol_.is_gzipped);
    } else if (protocol_.to_plain_http != nullptr) {
      body = protocol_.to_plain_http(body);
    }
  }
  HttpHeaders headers = OwnHeaders(options_, protocol_);
  headers.insert(headers.end(), options_.headers.begin(), options_.headers.end());
  if (!options_.tenant.empty()) headers.emplace_back(kTenantHeader, options_.tenant);
  if (!credentials->scheme.empty()) {
    headers.emplace_back("Authorization", credentials->scheme + " " + credentials->encoded);
  }
  const ClientRequest request{
      .method = "POST",
      .url = url_.ForRequest(),
      .headers = std::move(headers),
      .timeout_ns = options_.timeout_ns,
      .ca_file = options_.ca_file,
      .max_response_bytes = std::max((size_t{1} << 20) / bodies.size(), size_t{64} << 10),
      .use_environment_proxy = options_.use_environment_proxy,
      .cancelled = std::move(cancelled),
      .awaits_late_response = std::move(awaits_late_response),
      .needs_http2 = is_grpc_};
  const std::vector<std::string_view> views(bodies.begin(), bodies.end());
  std::vector<Delivery> deliveries;
  for (HttpClient::Exchange& exchange : http_.SendEach(request, views)) {
    deliveries.push_back(exchange.response.ok()
                             ? Classify(*std::move(exchange.response), *credentials)
                             : WithoutResponse(exchange));
  }
  return deliveries;
}

Delivery StoreClient::WithoutResponse(const HttpClient::Exchange& exchange) const {
  const absl::Status& status = exchange.response.status();
  // Whatever sends an endless response has read the request, and may have stored it.
  const bool responded = absl::IsResourceExhausted(status);
  const bool may_be_no_grpc = is_grpc_ && absl::IsUnavailable(status) && exchange.was_connected;
  return {.result = responded ? Delivery::kRejected : Delivery::kUnavailable,
          .problem = Message(status).append(may_be_no_grpc ? kGrpcHint : HintAtProtocol(status)),
          .has_response = responded,
          .is_unconfirmed = !responded && exchange.was_sent_whole};
}

Delivery StoreClient::Classify(ClientResponse response, const Credentials& credentials) const {
  Delivery delivery{.result = Delivery::kRejected,
                    .retry_after_ns = RetryAfterNs(response.Header("retry-after"), UnixNs()),
                    .has_response = true};
  std::string outcome = fmt::format("HTTP {}", response.status);
  if (std::optional<GrpcOutcome> grpc = is_grpc_ ? ReadGrpcOutcome(response) : std::nullopt) {
    outcome = fmt::format("gRPC {}", grpc->code);
    response = {.status = grpc->http_status, .body = std::move(grpc->content)};
    delivery.retry_after_ns = grpc->retry_after_ns;
  } else if (response.status / 100 == 2 && (is_grpc_ || IsWebPage(response))) {
    delivery.problem = is_grpc_
                           ? outcome + " without a gRPC status" + kGrpcHint
                           : "the response is a web page; check the URL's scheme, port and path";
    return delivery;
  }

  const int status = response.status;
  if (status / 100 != 2) response.body = ReadErrorText(response);
  if (status / 100 == 2) {
    const std::optional<std::string> refusal =
        protocol_.find_refusal != nullptr ? protocol_.find_refusal(response.body) : std::nullopt;
    if (!refusal) return {.has_response = true};
    response.body = *refusal;
  } else if (status == 413) {
    delivery.result = Delivery::kTooLarge;
  } else if (status == 429) {
    delivery.result = Delivery::kThrottled;
    delivery.blames_size = BlamesSize(response.body);
  } else if (protocol_.may_retry(status)) {
    delivery.result = Delivery::kUnavailable;
  }
  response.body = WithoutSecrets(std::move(response.body), credentials);
  delivery.problem = response.Describe(outcome);
  return delivery;
}

// Some servers quote the request that they refuse.
std::string StoreClient::WithoutSecrets(std::string text, const Credentials& credentials) const {
  std::vector<std::pair<std::string, std::string>> secrets;
  for (const std::string& secret : {credentials.encoded, credentials.password, url_.query}) {
    secrets.emplace_back(secret, "[hidden]");
  }
  for (const auto& [name, value] : options_.headers) secrets.emplace_back(value, "[hidden]");
  absl::StrReplaceAll(secrets, &text);
  return text;
}

int64_t RetryAfterNs(std::string_view header, int64_t now_unix_ns) {
  constexpr int64_t kMaxSeconds = 3600;  // By then all that is queued has expired.
  int64_t seconds = ParseInteger<int64_t>(header).value_or(0);
  if (tm date{}; strptime(std::string(header).c_str(), "%a, %d %b %Y %T GMT", &date) != nullptr) {
    seconds = timegm(&date) - now_unix_ns / kSecond;
  }
  return std::clamp<int64_t>(seconds, 0, kMaxSeconds) * kSecond;
}

}  // namespace everflame
