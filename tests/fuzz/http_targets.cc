// The bytes of a client, the checks of who may ask, and addresses.
#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <sys/socket.h>

#include "tests/fuzz/scratch_file.h"
#include "tests/fuzz/target.h"
#include "userspace/base/text.h"
#include "userspace/fleet/peers.h"
#include "userspace/net/server/access.h"
#include "userspace/net/server/http_connection.h"
#include "userspace/net/server/http_limits.h"
#include "userspace/net/server/signature.h"
#include "userspace/net/url.h"
#include "userspace/profile/codec/gzip.h"

namespace everflame::fuzz {
namespace {

// All that the client says is there from the start, so the server needs no timeout.
std::string Converse(std::string_view requests, const HttpConnectionHooks& hooks) {
  int ends[2];
  REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
  const Descriptor client(ends[0]);
  const Descriptor server(ends[1]);
  REQUIRE(send(client.get(), requests.data(), requests.size(), 0) >= 0);
  shutdown(client.get(), SHUT_WR);
  ClientStream stream(server.get(), nullptr, /*timeout_ns=*/0);
  ServeHttpConnection(stream, hooks);
  return ReadAll(client.get(), 16 << 20).value();
}

std::optional<uint64_t> StatedLength(const HttpRequest& request) {
  const std::string length = request.Header("Content-Length");
  return ParseInteger<uint64_t>(length.empty() ? "0" : length);
}

bool RunHttp(std::string_view input) {
  const bool is_plain =
      absl::AsciiStrToLower(AbslView(input)).find("-encoding") == std::string::npos;
  bool body_is_unread = false;
  bool has_content = false;
  const HttpHandler handler = [&](const HttpRequest& request) {
    REQUIRE(request.path != "/refused" && request.body.size() <= kMaxHttpBodyBytes);
    if (request.method == "POST") {
      REQUIRE(!is_plain || StatedLength(request) == request.body.size());
      body_is_unread = false;
    }
    has_content |= !request.body.empty() || !request.query.empty();
    return JsonResponse("{}");
  };
  const auto admit = [&](const HttpRequest& request) -> Admission {
    REQUIRE(!body_is_unread);  // No body is taken for the next request.
    body_is_unread = StatedLength(request) != 0U || !request.Header("Transfer-Encoding").empty();
    if (request.path == "/refused") return ErrorFor(request.path, 401, "no token");
    return handler;
  };
  const std::string responses =
      Converse(input, {.admit = admit, .responded = [] {}, .compress = true});
  REQUIRE(responses.empty() || responses.starts_with("HTTP/1.1 "));
  return has_content;
}

Inputs HttpSeeds() {
  const auto post = [](std::string_view path, std::string_view headers, const std::string& body) {
    return fmt::format("POST {} HTTP/1.1\r\n{}Content-Length: {}\r\n\r\n{}", path, headers,
                       body.size(), body);
  };
  const std::string get =
      "GET /a?selector=%7Ba=%22b+c%22%7D&to=now HTTP/1.1\r\nHost: localhost\r\n"
      "Range: bytes=0-1\r\n\r\n";
  const char* gzip = "Content-Encoding: gzip\r\nAccept-Encoding: gzip\r\n";
  return {
      get + post("/refused", "", get), post("/querier.a", "Expect: 100-continue\r\n", "{}") + get,
      post("/", gzip, Gzip("{}")) + post("/", gzip, Gzip(std::string(kMaxHttpBodyBytes + 1, 'a'))),
      "POST /debug/pprof HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n"
      "1\r\n{\r\n1;a=b\r\n}\r\n0\r\n\r\n"};
}

// Host, Origin and Authorization, one to a line.
bool RunAccess(std::string_view input) {
  static const ScratchFile kTokenFile("sesame");
  static const auto kGuard =
      AccessGuard::Create({.host = "127.0.0.1"}, {.token_file = kTokenFile.name()}).value();
  const std::string host(TakeUntil(input, '\n'));
  const std::string origin(TakeUntil(input, '\n'));
  const HttpRequest request{
      .headers = {{"host", host}, {"origin", origin}, {"authorization", std::string(input)}}};

  // However a domain begins, it is not this machine.
  const std::string domain =
      host.substr(0, host.find_first_of(std::string{':', '\0'})) + ".example:7979";
  REQUIRE(kGuard->ForeignSite({.headers = {{"host", domain}}}));
  REQUIRE(
      kGuard->ForeignSite({.headers = {{"host", "localhost"}, {"origin", "http://" + domain}}}));

  if (kGuard->Refusal(request, /*socket=*/-1)) return false;
  TakeWord(input);
  std::string pair;
  REQUIRE(Trim(input) == "sesame" ||
          (absl::Base64Unescape(AbslView(Trim(input)), &pair) && pair.ends_with(":sesame")));
  return !kGuard->ForeignSite(request);
}

Inputs AccessSeeds() {
  return {"LocalHost:7979\nhttp://127.0.0.1:3000\nBearer sesame",
          "[::1]\nhttps://[::1]\nbasic " + absl::Base64Escape("user:sesame")};
}

// The header Authorization.
bool RunSignatures(std::string_view input) {
  const HttpRequest request{
      .method = "GET", .target = "/a", .headers = {{"authorization", std::string(input)}}};
  SignatureChecker checker("b");
  REQUIRE(!checker.Accept("guess", request, 0));
  REQUIRE(!SignatureChecker("c").Accept("sesame", request, 0));
  const bool body_fits = BodyIsAsSigned(request);
  if (!checker.Accept("sesame", request, 0)) return false;
  REQUIRE(body_fits && !checker.Accept("sesame", request, 0));
  return true;
}

Inputs SignatureSeeds() { return {SignRequest("sesame", {"b", "GET", "/a"})}; }

// Nothing is resolved, bound or called.
bool RunAddresses(std::string_view input) {
  const absl::StatusOr<ListenAddress> listen = ListenAddress::Parse(input);
  if (IsAccepted(listen.status())) {
    const absl::StatusOr<ListenAddress> again = ListenAddress::Parse(listen->ToString());
    REQUIRE(again.ok() && again->host == listen->host && again->port == listen->port);
  }
  const absl::StatusOr<Url> url = Url::Parse(Trim(input));
  if (IsAccepted(url.status())) {
    REQUIRE(url->origin.starts_with("http") && url->origin.find('@') == std::string::npos);
    REQUIRE(url->ForLog().find_first_of("?# \r\n") == std::string::npos);
    const absl::StatusOr<Url> again = Url::Parse(url->ForRequest());
    REQUIRE(!again.ok() || again->credentials.empty());
  }
  const bool is_peer = Peers::Create({.addresses = {std::string(input)}}).ok();
  REQUIRE(!is_peer || Trim(input).starts_with("dns:") || (url.ok() && url->credentials.empty()));
  return listen.ok() || url.ok() || is_peer;
}

Inputs AddressSeeds() {
  return {"[::1]:7979", ":0", "dns:agents.example:7979", "http://[::1]:7979/a//",
          "https://user:p%40ss@store.example:8443/a/../b?key=c#d"};
}

}  // namespace

std::vector<Target> HttpTargets() {
  return {{"http", 1000, RunHttp, HttpSeeds},
          {"access", 1500, RunAccess, AccessSeeds},
          {"signatures", 1000, RunSignatures, SignatureSeeds},
          {"addresses", 2000, RunAddresses, AddressSeeds}};
}

}  // namespace everflame::fuzz
