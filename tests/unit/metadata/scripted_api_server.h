#pragma once

#include <arpa/inet.h>
#include <fmt/format.h>
#include <gtest/gtest.h>
#include <sys/socket.h>

#include <deque>
#include <mutex>
#include <thread>

#include "userspace/base/descriptor.h"

namespace everflame {

// Gives each request the next response. Once there is none left, requests get no response.
class ScriptedApiServer {
 public:
  struct Response {
    std::string body;
    int status = 200;
    bool stays_open = false;
    std::string headers;  // Each with its line's end.
  };

  explicit ScriptedApiServer(std::deque<Response> responses) : responses_(std::move(responses)) {
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof(address);
    EXPECT_EQ(bind(listener_.get(), reinterpret_cast<sockaddr*>(&address), size), 0);
    EXPECT_EQ(getsockname(listener_.get(), reinterpret_cast<sockaddr*>(&address), &size), 0);
    EXPECT_EQ(listen(listener_.get(), 8), 0);
    url_ = fmt::format("http://127.0.0.1:{}", ntohs(address.sin_port));
    thread_ = std::thread(&ScriptedApiServer::Serve, this);
  }
  ~ScriptedApiServer() {
    shutdown(listener_.get(), SHUT_RDWR);
    thread_.join();
  }
  ScriptedApiServer(const ScriptedApiServer&) = delete;
  ScriptedApiServer& operator=(const ScriptedApiServer&) = delete;

  const std::string& url() const { return url_; }
  // With their headers.
  std::vector<std::string> requests() const {
    const std::lock_guard lock(mutex_);
    return requests_;
  }

 private:
  void Serve() {
    std::vector<Descriptor> open;
    while (Descriptor client{accept(listener_.get(), nullptr, nullptr)}) {
      std::string request;
      for (char letter = 0; !request.ends_with("\r\n\r\n") && read(client.get(), &letter, 1) > 0;) {
        request += letter;
      }
      const std::lock_guard lock(mutex_);
      requests_.push_back(request);
      if (responses_.empty() || Respond(client)) open.push_back(std::move(client));
    }
  }

  // Returns whether the connection stays open.
  bool Respond(const Descriptor& client) {
    const Response response = responses_.front();
    responses_.pop_front();
    const std::string text = fmt::format("HTTP/1.1 {} X\r\nConnection: close\r\n{}\r\n{}",
                                         response.status, response.headers, response.body);
    send(client.get(), text.data(), text.size(), MSG_NOSIGNAL);
    return response.stays_open;
  }

  const Descriptor listener_{socket(AF_INET, SOCK_STREAM, 0)};
  std::deque<Response> responses_;
  std::string url_;
  mutable std::mutex mutex_;
  std::vector<std::string> requests_;
  std::thread thread_;
};

}  // namespace everflame
