#include "userspace/net/server/http_server.h"

#include <arpa/inet.h>
#include <gmock/gmock.h>
#include <netinet/tcp.h>

#include <atomic>
#include <filesystem>
#include <fstream>

#include "userspace/base/files.h"
#include "userspace/net/http_client.h"
#include "userspace/profile/codec/gzip.h"

namespace everflame {
namespace {

// Sends exactly the bytes that it is given.
class RawClient {
 public:
  RawClient(int port, const std::string& bytes) : socket_(socket(AF_INET, SOCK_STREAM, 0)) {
    const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
    EXPECT_EQ(connect(socket_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof(address)),
              0);
    const int on = 1;
    setsockopt(socket_.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
    Send(bytes);
  }

  void Send(const std::string& bytes) const {
    send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
  }

  std::string ReadUntilClosed() const { return ReadAll(socket_.get(), 1 << 20).value_or("reset"); }

 private:
  Descriptor socket_;
};

TEST(StartingHttpServer, AnswersProbesAndKeepsOtherRequestsForLater) {
  const std::unique_ptr<HttpServer> server = HttpServer::Bind({"127.0.0.1", 0}).value();
  server->GetProbe("/livez", [](const HttpRequest&) { return HttpResponse{.body = "alive"}; });
  server->StartProbes();
  const int port = server->address().port;

  const RawClient early(port, "GET /late HTTP/1.0\r\n\r\n");
  EXPECT_THAT(RawClient(port, "GET /livez HTTP/1.0\r\n\r\n").ReadUntilClosed(),
              testing::EndsWith("alive"));
  server->GetPublic("/late", [](const HttpRequest&) { return HttpResponse{.body = "served"}; });
  server->Start();
  EXPECT_THAT(early.ReadUntilClosed(), testing::EndsWith("served"));
}

class HttpServerTest : public testing::Test {
 protected:
  void Start(const AccessOptions& access = {}, int64_t timeout_ns = 60 * kSecond) {
    server_ = HttpServer::Bind({"127.0.0.1", 0}, access, timeout_ns).value();
    server_->GetPublic("/healthz", [](const HttpRequest&) { return HttpResponse{.body = "ok"}; });
    server_->Get("/api/items/(\\w+)", [](const HttpRequest& request) {
      return HttpResponse{.body = request.matches[1] + " " + request.Parameter("q")};
    });
    server_->Post("/api/echo", [](const HttpRequest& request) {
      return HttpResponse{.body = "<" + request.body + ">"};
    });
    server_->Get("/api/throw", [](const HttpRequest&) -> HttpResponse { throw std::bad_alloc(); });
    server_->Get("/api/large", [](const HttpRequest&) {
      return HttpResponse{.body = std::string(64 << 20, 'x')};
    });
    server_->Get("/api/parts", [](const HttpRequest& request) {
      return HttpResponse{
          .parts = [left = std::stoi(request.Parameter("lines"))](std::string& text) mutable {
            text += std::string(1023, 'x') + "\n";
            if (left == -1000) throw std::bad_alloc();
            return --left != 0;
          }};
    });
    server_->Get("/api/wait", [this](const HttpRequest& request) {
      for (++waiting_; !request.client_gone();) usleep(5000);
      --waiting_;
      return HttpResponse{};
    });
    server_->Start();
  }
  void TearDown() override { std::filesystem::remove(token_file_); }

  int port() const { return server_->address().port; }

  std::string Ask(const std::string& line, const std::string& headers = "",
                  const std::string& body = "") const {
    return RawClient(port(), line + " HTTP/1.1\r\nConnection: close\r\n" + headers + "\r\n" + body)
        .ReadUntilClosed();
  }
  std::string Echo(const std::string& body, const std::string& headers = "") const {
    return Ask("POST /api/echo", fmt::format("{}Content-Length: {}\r\n", headers, body.size()),
               body);
  }
  void AwaitWaiting(size_t count) const {
    while (waiting_ != count) usleep(1000);
  }

  static testing::Matcher<std::string> IsOkWith(const std::string& body) {
    return testing::AllOf(testing::StartsWith("HTTP/1.1 200"),
                          testing::EndsWith("\r\n\r\n" + body));
  }
  static testing::Matcher<std::string> Refuses(int status) {
    return testing::AllOf(testing::StartsWith(fmt::format("HTTP/1.1 {}", status)),
                          testing::HasSubstr("application/json"),
                          testing::HasSubstr("\r\n\r\n{\"error\":\""));
  }

  const std::string token_file_ = fmt::format("{}token-{}", testing::TempDir(), getpid());
  std::atomic<size_t> waiting_ = 0;
  std::unique_ptr<HttpServer> server_;
};

TEST_F(HttpServerTest, HandsRoutesTheirGroupsParametersAndBodies) {
  Start();
  EXPECT_THAT(Ask("GET /api/items/a?q={b=%22c%22}", "Range: bytes=0-1\r\n"),
              IsOkWith("a {b=\"c\"}"));
  EXPECT_THAT(Ask("HEAD /api/items/a"), IsOkWith(""));
  EXPECT_THAT(Ask("POST /api/echo"), IsOkWith("<>"));
  EXPECT_THAT(Echo("a", "Content-Type: multipart/form-data\r\n"), IsOkWith("<a>"));
  EXPECT_THAT(Echo(Gzip("a"), "Content-Encoding: gzip\r\n"), IsOkWith("<a>"));
  EXPECT_THAT(
      Ask("POST /api/echo", "Transfer-Encoding: chunked\r\n", "1\r\na\r\n1\r\nb\r\n0\r\n\r\n"),
      IsOkWith("<ab>"));
  EXPECT_THAT(RawClient(port(), "GET /healthz HTTP/1.1\r\n\r\nGET /api/items/b HTTP/1.0\r\n\r\n")
                  .ReadUntilClosed(),
              IsOkWith("b "));
}

TEST_F(HttpServerTest, RefusesARepeatedParameter) {
  Start();
  EXPECT_THAT(Ask("GET /api/items/a?q=a+%2B%zz&&r"), IsOkWith("a a +%zz"));
  for (const std::string url : {"/api/items/a?q=1&q=2", "/api/items/a?q=&%71", "/healthz?q&q"}) {
    EXPECT_THAT(Ask("GET " + url),
                testing::AllOf(Refuses(400), testing::HasSubstr(R"(\"q\" is repeated)")));
  }
}

TEST_F(HttpServerTest, ReadsARequestThatArrivesByteByByte) {
  Start();
  const RawClient client(port(), "");
  for (const char byte : std::string_view("POST /api/echo HTTP/1.1\r\nExpect: 100-continue\r\n"
                                          "Transfer-Encoding: chunked\r\n\r\n"
                                          "2\r\nab\r\n1;c\r\nd\r\n0\r\nE: f\r\n\r\n"
                                          "GET /healthz HTTP/1.0\r\n\r\n")) {
    client.Send({byte});
    usleep(500);
  }
  EXPECT_THAT(client.ReadUntilClosed(),
              testing::AllOf(testing::StartsWith("HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200"),
                             testing::HasSubstr("<abd>HTTP/1.1 200"), testing::EndsWith("ok")));
}

TEST(HttpConnection, CompressesALongResponseAsOneGzipMember) {
  std::array<int, 2> ends{};
  ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data()), 0);
  const Descriptor client(ends[0]), server(ends[1]);
  const std::string_view request = "GET / HTTP/1.0\r\nAccept-Encoding: gzip\r\n\r\n";
  send(client.get(), request.data(), request.size(), 0);
  shutdown(client.get(), SHUT_WR);
  const auto admit = [](const HttpRequest&) -> Admission {
    return HttpHandler([](const HttpRequest&) {
      return HttpResponse{.parts = [left = 5](std::string& text) mutable {
        text.append(kHttpChunkBytes, 'x');
        return --left != 0;
      }};
    });
  };

  ClientStream stream(server.get(), nullptr, kSecond);
  ServeHttpConnection(stream, {.admit = admit, .responded = [] {}, .compress = true});

  const std::string response = ReadAll(client.get(), 1 << 20).value();
  EXPECT_THAT(response, testing::HasSubstr("Content-Encoding: gzip\r\n"));
  EXPECT_TRUE(GunzipFirstMember(response.substr(response.find("\r\n\r\n") + 4), 2 << 20).value() ==
              std::string(5 * kHttpChunkBytes, 'x'));
}

TEST_F(HttpServerTest, SendsALongResponseAsItIsWritten) {
  Start();
  const std::string line = std::string(1023, 'x') + "\n";
  EXPECT_THAT(Ask("GET /api/parts?lines=2"), IsOkWith(line + line));
  std::string whole;
  for (int i = 0; i < 600; ++i) whole += line;
  EXPECT_THAT(RawClient(port(), "GET /api/parts?lines=600 HTTP/1.0\r\n\r\n").ReadUntilClosed(),
              IsOkWith(whole));
  const std::string url = fmt::format("http://127.0.0.1:{}/api/parts?lines=600", port());
  const ClientResponse chunked = HttpClient().Send({.url = url}).value();
  EXPECT_EQ(chunked.Header("transfer-encoding"), "chunked");
  EXPECT_EQ(chunked.body, whole);
}

TEST_F(HttpServerTest, DoesNotPassOffAFailedResponseAsWhole) {
  Start();
  EXPECT_THAT(Ask("GET /api/parts?lines=-1000"), Refuses(500));
  EXPECT_EQ(RawClient(port(), "GET /api/parts?lines=-700 HTTP/1.0\r\n\r\n").ReadUntilClosed(),
            "reset");
}

TEST_F(HttpServerTest, GivesEachErrorInTheFormOfItsRoute) {
  Start();
  EXPECT_THAT(Ask("GET /api/nothing"), Refuses(404));
  EXPECT_THAT(Ask("PUT /api/echo"),
              testing::AllOf(Refuses(405), testing::HasSubstr("Allow: POST")));
  EXPECT_THAT(Ask("GET /api/throw"), Refuses(500));
  EXPECT_THAT(Ask("nonsense"), Refuses(400));
  EXPECT_THAT(Ask("POST /api/echo", "Content-Length: -1\r\n"), Refuses(400));
  EXPECT_THAT(Echo("a", "Content-Encoding: gzip\r\n"), Refuses(400));
  EXPECT_THAT(Echo("a", "Content-Encoding: br\r\n"), Refuses(415));
  EXPECT_THAT(Ask("GET /debug/pprof/heap"), testing::HasSubstr("X-Go-Pprof: 1"));
  EXPECT_THAT(Ask("POST /querier.v1.QuerierService/X"),
              testing::HasSubstr(R"("code":"unimplemented")"));
}

TEST_F(HttpServerTest, RefusesWhatIsPastItsLimits) {
  Start();
  const std::string full(kMaxHttpBodyBytes, 'x');
  EXPECT_THAT(Echo(full), IsOkWith("<" + full + ">"));
  EXPECT_THAT(Echo(full + "x"), Refuses(413));
  EXPECT_THAT(Echo(Gzip(full + "x"), "Content-Encoding: gzip\r\n"), Refuses(413));
  const std::string chunked = "Transfer-Encoding: chunked\r\n";
  EXPECT_THAT(Ask("POST /api/echo", chunked, "fffff\r\n" + full + full), Refuses(413));
  EXPECT_THAT(Ask("POST /api/echo", chunked, "1;" + full + full), Refuses(413));
  EXPECT_THAT(Ask("GET /api/" + full), Refuses(414));
  EXPECT_THAT(Ask("GET /api/items/a", "Name: " + full), Refuses(431));
}

TEST_F(HttpServerTest, DoesNotTakeAnUnreadBodyForTheNextRequest) {
  Start();
  const std::string inner = "GET /healthz HTTP/1.0\r\n\r\n";
  const RawClient client(port(),
                         fmt::format("POST /api/nothing HTTP/1.1\r\nContent-Length: {}\r\n\r\n{}",
                                     inner.size(), inner));
  EXPECT_THAT(client.ReadUntilClosed(),
              testing::AllOf(Refuses(404), testing::Not(testing::HasSubstr("200 OK"))));
}

TEST_F(HttpServerTest, RefusesHeadersThatContradictEachOtherAndCloses) {
  Start();
  EXPECT_THAT(Echo("a", "Content-Length: 1\r\n"), IsOkWith("<a>"));
  for (const char* headers : {"Content-Length: 0\r\ncontent-length: 25\r\n",
                              "Transfer-Encoding: chunked\r\nTransfer-Encoding: gzip\r\n",
                              "Host: localhost\r\nHost: other.test\r\n"}) {
    const RawClient client(
        port(),
        fmt::format("POST /api/echo HTTP/1.1\r\n{}\r\nGET /healthz HTTP/1.0\r\n\r\n", headers));
    EXPECT_THAT(client.ReadUntilClosed(),
                testing::AllOf(Refuses(400), testing::HasSubstr("only one each"),
                               testing::Not(testing::HasSubstr("200 OK"))));
  }
}

TEST_F(HttpServerTest, GivesUpOnSlowClients) {
  Start({}, 300 * kMillisecond);
  EXPECT_EQ(RawClient(port(), "").ReadUntilClosed(), "");
  EXPECT_THAT(RawClient(port(), "GET /api/items/a HTTP/1.1\r\nHo").ReadUntilClosed(), Refuses(408));
  EXPECT_THAT(Ask("POST /api/echo", "Content-Length: 2\r\n", "a"), Refuses(408));
}

TEST_F(HttpServerTest, ServesProbesWhenEverySlotAndConnectionIsTaken) {
  Start();
  std::list<RawClient> clients;
  while (clients.size() < kMaxHttpRequests)
    clients.emplace_back(port(), "GET /api/wait HTTP/1.1\r\n\r\n");
  AwaitWaiting(kMaxHttpRequests);
  while (clients.size() < 3 * kMaxHttpConnections) clients.emplace_back(port(), "GET /hea");

  EXPECT_THAT(Ask("GET /healthz"), IsOkWith("ok"));
  EXPECT_THAT(Ask("GET /api/items/a"), Refuses(429));
  EXPECT_EQ(waiting_, kMaxHttpRequests);

  clients.clear();
  AwaitWaiting(0);
  EXPECT_THAT(Ask("GET /api/items/a"), IsOkWith("a "));
}

TEST_F(HttpServerTest, StopsThoughClientsWaitOrDoNotRead) {
  Start();
  const RawClient not_reading(port(), "GET /api/large HTTP/1.1\r\n\r\n");
  const RawClient waiting(port(), "GET /api/wait HTTP/1.1\r\n\r\n");
  AwaitWaiting(1);
  server_->Stop();
  EXPECT_THAT(waiting.ReadUntilClosed(), IsOkWith(""));
}

TEST_F(HttpServerTest, RefusesForeignHostsAndOrigins) {
  Start();
  for (const std::string header : {"Host: example.test", "Origin: http://example.test",
                                   "Origin: null", "Origin: http://localhost.test"}) {
    EXPECT_THAT(Ask("GET /api/items/a", header + "\r\n"), Refuses(403)) << header;
  }
  EXPECT_THAT(Ask("GET /api/items/a", "Host: LocalHost:1\r\nOrigin: http://127.0.0.1:1\r\n"),
              IsOkWith("a "));
  EXPECT_THAT(
      Ask("POST /api/echo",
          "Host: localhost:1\r\nOrigin: http://localhost:2\r\nSec-Fetch-Site: same-site\r\n"),
      Refuses(403));
}

TEST_F(HttpServerTest, AsksForTheTokenThatIsNowInItsFile) {
  std::ofstream(token_file_) << "first\r\n";
  Start({.token_file = token_file_});
  const auto ask = [&](const std::string& value) {
    return Ask("GET /api/items/a", "Authorization: " + value + "\r\n");
  };
  EXPECT_THAT(Ask("GET /healthz"), IsOkWith("ok"));
  EXPECT_THAT(Ask("GET /api/items/a"), Refuses(401));
  for (const char* wrong : {"Bearer", "Bearer firs", "Bearer first1", "first", "Basic Zmlyc3Q="}) {
    EXPECT_THAT(ask(wrong), Refuses(401)) << wrong;
  }
  EXPECT_THAT(ask("bearer first"), IsOkWith("a "));
  EXPECT_THAT(ask("Basic dTpmaXJzdA=="), IsOkWith("a "));  // u:first

  std::filesystem::resize_file(token_file_, 0);
  EXPECT_THAT(ask("Bearer"), Refuses(401));
  EXPECT_THAT(ask("Bearer first"), IsOkWith("a "));
  std::ofstream(token_file_) << "second";
  EXPECT_THAT(ask("Bearer first"), Refuses(401));
  EXPECT_THAT(ask("Bearer second"), IsOkWith("a "));
}

}  // namespace
}  // namespace everflame
