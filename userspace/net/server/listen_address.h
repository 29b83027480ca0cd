#pragma once

#include <string>
#include <string_view>

#include "userspace/base/status.h"

namespace everflame {

struct ListenAddress {
  std::string host;  // Without brackets.
  int port = 0;      // 0 lets the kernel choose.

  // "127.0.0.1:7979", "[::1]:7979", or ":7979" for every interface.
  static absl::StatusOr<ListenAddress> Parse(std::string_view text);
  std::string ToString() const;
};

bool IsLoopbackHost(const std::string& host);

// The numeric addresses of a connection's two ends. Empty if the kernel cannot say.
struct ConnectionEnds {
  static ConnectionEnds Of(int socket);

  // Both must be: a proxy beside us may connect from loopback on behalf of the network.
  bool are_loopback() const { return IsLoopbackHost(own) && IsLoopbackHost(client); }

  std::string own;
  std::string client;
};

// Whether a Host header names this machine's loopback. A page that points its own domain at
// 127.0.0.1 sends that domain.
bool IsLoopbackAuthority(std::string_view authority);

}  // namespace everflame
