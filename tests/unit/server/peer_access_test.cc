// How agents ask each other, and what they learn when that fails.
#include <gmock/gmock.h>

#include <filesystem>
#include <fstream>
#include <future>

#include "userspace/fleet/peers.h"
#include "userspace/net/server/http_server.h"
#include "userspace/net/server/signature.h"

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
  std::unique_ptr<HttpServer> StartAgent(const std::string& instance, bool is_old = false) const {
    auto server = HttpServer::Bind({.host = "127.0.0.1"}, {.token_file = token_file_}).value();
    server->SetHeaders({{AgentIdentity::kInstanceHeader, instance}});
    if (!is_old) server->AcceptSignatures(instance);
    server->GetPublic("/healthz", [](const HttpRequest&) { return HttpResponse(); });
    server->Delete("/api/.*", [](const HttpRequest&) { return HttpResponse(); });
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

TEST_F(PeerAccess, AnAgentThatWantsTheTokenItselfIsMissing) {
  const auto agent = StartAgent("b", /*is_old=*/true);
  EXPECT_THAT(Ask(agent->url(), "the-shared-secret"),
              ElementsAre(Pair(agent->url(), HasSubstr("upgrade it"))));
}

TEST_F(PeerAccess, AStandInGetsNeitherTheTokenNorAnythingElseOfUse) {
  const auto real = StartAgent("b");
  const auto other = StartAgent("c");
  // It passes itself off as the real agent, and keeps what it is sent.
  std::promise<HttpRequest> overheard;
  const auto stand_in = HttpServer::Bind({.host = "127.0.0.1"}).value();
  stand_in->SetHeaders({{AgentIdentity::kInstanceHeader, "b"}, {kSignatureClockHeader, "0"}});
  stand_in->Get("/healthz", [](const HttpRequest& request) {
    EXPECT_EQ(request.Header("Authorization"), "");
    return HttpResponse();
  });
  stand_in->Post(".*", [&](const HttpRequest& request) {
    overheard.set_value(request);
    return HttpResponse{.body = request.body};
  });
  stand_in->Start();

  ASSERT_THAT(Ask(stand_in->url(), "the-shared-secret"), testing::IsEmpty());

  const HttpRequest request = overheard.get_future().get();
  for (const auto& [name, value] : request.headers) {
    EXPECT_THAT(value, testing::Not(HasSubstr("the-shared-secret")));
  }
  const auto status_of = [&](const std::string& method, const std::string& url,
                             std::string_view body) {
    const HttpHeaders headers = {{"Authorization", request.Header("Authorization")}};
    return HttpClient().Send({method, url, headers, body}).value().status;
  };
  EXPECT_EQ(status_of("POST", other->url() + "/api/echo?a=1", "{}"), 401);
  EXPECT_EQ(status_of("POST", real->url() + "/api/other?a=1", "{}"), 401);
  EXPECT_EQ(status_of("POST", real->url() + "/api/echo?a=2", "{}"), 401);
  EXPECT_EQ(status_of("DELETE", real->url() + "/api/echo?a=1", ""), 401);
  // Passing the very request on is what any proxy does. That works, but only once.
  EXPECT_EQ(status_of("POST", real->url() + "/api/echo?a=1", "{}"), 200);
  EXPECT_EQ(status_of("POST", real->url() + "/api/echo?a=1", "{}"), 401);
}

TEST_F(PeerAccess, ASignatureDoesNotCoverAnotherBody) {
  const auto agent = StartAgent("b");
  const auto status_with = [&](std::string_view body) {
    const HttpHeaders headers = {
        {"Authorization", SignRequest("the-shared-secret", {"b", "POST", "/api/echo", "{}"})}};
    return HttpClient().Send({"POST", agent->url() + "/api/echo", headers, body}).value().status;
  };
  EXPECT_EQ(status_with("{}"), 200);
  EXPECT_EQ(status_with("[]"), 401);
  EXPECT_EQ(status_with(""), 401);
}

HttpRequest SignedAt(int64_t clock_ms) {
  return {.method = "GET",
          .target = "/",
          .headers = {{"authorization", SignRequest("secret", {"b", "GET", "/", "", clock_ms})}}};
}

TEST(Signatures, LastAMinuteByTheReceiversClock) {
  SignatureChecker checker("b");
  EXPECT_FALSE(checker.Accept("secret", SignedAt(100'000), 39'000));
  EXPECT_TRUE(checker.Accept("secret", SignedAt(100'000), 159'000));
  EXPECT_FALSE(checker.Accept("secret", SignedAt(100'000), 161'000));
}

TEST(Signatures, CannotBeUsedAgainOnceTheyAreForgotten) {
  SignatureChecker checker("b");
  const HttpRequest first = SignedAt(1000);
  ASSERT_TRUE(checker.Accept("secret", first, 1000));
  for (size_t i = 0; i < SignatureChecker::kMaxRemembered; ++i) {
    ASSERT_TRUE(checker.Accept("secret", SignedAt(2000), 2000));
  }
  EXPECT_FALSE(checker.Accept("secret", first, 2000));
}

}  // namespace
}  // namespace everflame::peer_access_test
