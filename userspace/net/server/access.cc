#include "userspace/net/server/access.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <openssl/crypto.h>
#include <openssl/sha.h>
#include <spdlog/spdlog.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "userspace/base/files.h"
#include "userspace/base/text.h"
#include "userspace/net/server/client_user.h"
#include "userspace/net/sha256.h"

namespace everflame {
namespace {

// A bearer token, or the password of basic authentication.
std::string OfferedToken(std::string_view authorization) {
  const std::string scheme = absl::AsciiStrToLower(AbslView(TakeWord(authorization)));
  const std::string_view credentials = Trim(authorization);
  if (scheme == "bearer") return std::string(credentials);
  std::string pair;
  if (scheme != "basic" || !absl::Base64Unescape(AbslView(credentials), &pair)) return {};
  const size_t colon = pair.find(':');
  return colon == std::string::npos ? std::string() : pair.substr(colon + 1);
}

// Digests have one length, so the time that this takes does not even give away the token's.
bool IsSameSecret(const std::string& left, const std::string& right) {
  return CRYPTO_memcmp(Sha256(left).data(), Sha256(right).data(), SHA256_DIGEST_LENGTH) == 0;
}

HttpResponse Unauthorized(const HttpRequest& request, std::string_view challenge,
                          std::string_view message) {
  HttpResponse refusal = ErrorFor(request.path, 401, message);
  refusal.headers["WWW-Authenticate"] = challenge;
  return refusal;
}

}  // namespace

absl::StatusOr<std::string> ReadAccessToken(const std::string& path) {
  constexpr size_t kMaxTokenBytes = 4096;
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  ASSIGN_OR_RETURN(std::string token, ReadFile(path, kMaxTokenBytes));
  if (token.starts_with(kByteOrderMark)) token.erase(0, kByteOrderMark.size());
  absl::StripAsciiWhitespace(&token);
  if (!token.empty() && std::ranges::all_of(token, absl::ascii_isgraph)) return token;
  return InvalidInput("{} must hold one word of ASCII; make one: openssl rand -hex 32", path);
}

absl::StatusOr<std::unique_ptr<AccessGuard>> AccessGuard::Create(const ListenAddress& address,
                                                                 const AccessOptions& options) {
  const bool on_loopback = IsLoopbackHost(address.host);
  std::unique_ptr<AccessGuard> guard(new AccessGuard(on_loopback, options));
  if (!options.token_file.empty()) {
    absl::StatusOr<std::string> token = ReadAccessToken(options.token_file);
    if (!token.ok()) return InvalidInput("--token-file: {}", Message(token.status()));
    guard->token_ = *std::move(token);
  } else if (!on_loopback && !options.insecure_no_token) {
    return InvalidInput(
        "{} is not a loopback address, and profiles would be open to the network; give "
        "--token-file, or use --listen 127.0.0.1:{}, or accept that with --insecure-no-token",
        address.host, address.port);
  }
  return guard;
}

std::optional<std::string> AccessGuard::ForeignSite(const HttpRequest& request) const {
  const std::string host = absl::AsciiStrToLower(request.Header("Host"));
  if (on_loopback_ && !host.empty() && !IsLoopbackAuthority(host)) {
    return "this agent answers only to localhost or a loopback address";
  }
  const std::string origin = absl::AsciiStrToLower(request.Header("Origin"));
  if (origin.empty()) return std::nullopt;
  if (const size_t slashes = origin.find("://"); slashes != std::string::npos) {
    const std::string_view site = std::string_view(origin).substr(slashes + 3);
    if (site == host) return std::nullopt;
    // A local proxy may have changed the Host. But any local user can serve a page on another port.
    const bool is_other_page = request.Header("Sec-Fetch-Site").ends_with("-site");
    if (on_loopback_ && IsLoopbackAuthority(site) && !is_other_page) return std::nullopt;
  }
  return "pages of other sites may not call this agent; open it at its own address";
}

std::optional<HttpResponse> AccessGuard::Refusal(const HttpRequest& request, int socket) {
  if (!options_.token_file.empty()) return RefuseWithoutToken(request);
  if (options_.insecure_no_token) return std::nullopt;
  return RefuseOtherUser(request, socket);
}

std::optional<HttpResponse> AccessGuard::RefusalOfBody(const HttpRequest& request) {
  if (BodyIsAsSigned(request)) return std::nullopt;
  return Unauthorized(request, "Bearer", "the body is not the one that was signed");
}

void AccessGuard::AddSignatureClock(HttpResponse& response) const {
  if (signatures_) response.headers[kSignatureClockHeader] = std::to_string(signatures_->ClockMs());
}

bool AccessGuard::ProvesToken(const HttpRequest& request) {
  const std::string authorization = request.Header("Authorization");
  if (authorization.empty()) return false;
  const std::string token = CurrentToken();
  return IsSameSecret(OfferedToken(authorization), token) ||
         (signatures_ && signatures_->Accept(token, request, signatures_->ClockMs()));
}

std::optional<HttpResponse> AccessGuard::RefuseWithoutToken(const HttpRequest& request) {
  if (ProvesToken(request)) return std::nullopt;
  // The web UI asks for the token itself. On "Basic" the browser would open a dialog first.
  const bool from_ui = !request.Header("X-Requested-With").empty();
  return Unauthorized(request, from_ui ? "Bearer" : R"(Basic realm="Everflame")",
                      "send the agent's token as 'Authorization: Bearer TOKEN', or as the password "
                      "of basic auth");
}

std::optional<HttpResponse> AccessGuard::RefuseOtherUser(const HttpRequest& request,
                                                         int socket) const {
  const absl::StatusOr<uid_t> user = UserOfClient(socket);
  if (user.ok() && (*user == 0 || *user == geteuid() || *user == options_.sudo_user)) {
    return std::nullopt;
  }
  // No browser knows this scheme, so none asks for a password that does not exist.
  return Unauthorized(
      request, "Local-User",
      fmt::format("this agent answers only root, its own user and the user who started it with "
                  "sudo, and {}. Ask as one of those, for example with sudo; or start the agent "
                  "with --token-file FILE, and send that token",
                  user.ok() ? fmt::format("you are user {}", *user)
                            : "it cannot tell who you are: " + Message(user.status())));
}

// A file is empty or missing for a moment while it is replaced, and a pipe can be read only once.
std::string AccessGuard::CurrentToken() {
  if (options_.token_file.empty()) return {};
  const std::lock_guard lock(mutex_);
  if (struct stat file{}; stat(options_.token_file.c_str(), &file) == 0 && !S_ISREG(file.st_mode)) {
    return token_;
  }
  const absl::StatusOr<std::string> token = ReadAccessToken(options_.token_file);
  if (token.ok()) {
    token_ = *token;
  } else if (!file_is_bad_) {
    spdlog::warn("the last token stays in force: {}", Message(token.status()));
  }
  file_is_bad_ = !token.ok();
  return token_;
}

}  // namespace everflame
