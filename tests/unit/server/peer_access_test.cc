// How agents ask each other, and what they learn when that fails.
#include <gmock/gmock.h>

#include <filesystem>
#include <fstream>

#include "userspace/server/http_server.h"
#include "userspace/server/peers.h"

namespace everflame::peer_access_test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;

class PeerAccess : public testing::Test {
 protected:
  void SetUp() override { std::ofstream(token_file_) << "the-shared-secret"; }
  void TearDown() override { std::filesystem::remove(token_file_); }

  // It needs the token, and echoes what is posted to it.
  std::unique_ptr<HttpServer> StartAgent(const std::string& instance) const {
    auto server = HttpServer::Bind({.host = "127.0.0.1"}, {.token_file = token_file_}).value();
    server->SetHeaders({{AgentIdentity::kInstanceHeader, instance}});
    server->GetPublic("/healthz", [](const HttpRequest&) { return HttpResponse(); });
    server->Post("/api/busy", [](const HttpRequest&) { return JsonError(429, "not \x1b now"); });
    server->Post("/api/.*",
                 [](const HttpRequest& request) { return HttpResponse{.body = request.body}; });
    server->Start();
    return server;
  }

  static Peers::Reasons Ask(const std::string& url, const std::string& token,
                            const std::string& path = "/api/echo?a=1") {
    const auto peers =
        Peers::Create({.addresses = {url}, .token = [&] { return token; }, .self = {"self"}})
            .value();
    Peers::Roll roll = peers->CallRoll();
    peers->Ask(
        roll.present, [&](const Peer&) { return PeerCall{"POST", path, "{}"}; },
        [](const Peer&, const ClientResponse& response) {
          return response.body == "{}" ? absl::OkStatus() : Failure("it is no echo");
        },
        &roll.reasons);
    return roll.reasons;
  }

  const std::string token_file_ = fmt::format("{}peer-token-{}", testing::TempDir(), getpid());
};

TEST_F(PeerAccess, SaysWhyEachPeerIsMissing) {
  const auto agent = StartAgent("b");
  const std::string url = agent->url();

  EXPECT_THAT(Ask(url, "the-shared-secret"), testing::IsEmpty());
  EXPECT_THAT(Ask(url, "another"), ElementsAre(Pair(url, "it refused this agent's token")));
  EXPECT_THAT(Ask(url, ""), ElementsAre(Pair(url, "it needs a token; give --token-file")));
  EXPECT_THAT(Ask(url, "the-shared-secret", "/api/busy"),
              ElementsAre(Pair(url, R"(it answered HTTP 429: not \x1b now)")));
  agent->Stop();
  EXPECT_THAT(Ask(url, "the-shared-secret"), ElementsAre(Pair(url, HasSubstr("connect"))));
}

}  // namespace
}  // namespace everflame::peer_access_test
