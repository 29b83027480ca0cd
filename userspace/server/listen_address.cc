#include "userspace/server/listen_address.h"

#include <arpa/inet.h>

#include "userspace/base/text.h"

namespace everflame {
namespace {

std::string WithoutBrackets(std::string_view host) {
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  return std::string(host);
}

}  // namespace

absl::StatusOr<ListenAddress> ListenAddress::Parse(std::string_view text) {
  const size_t colon = text.rfind(':');
  const auto port = ParseInteger<uint16_t>(text.substr(colon + 1));
  if (colon == std::string_view::npos || !port) {
    return InvalidInput("'{}' is not an address to listen on; write it like 127.0.0.1:7979",
                        ToPrintable(text));
  }
  return ListenAddress{.host = colon == 0 ? "0.0.0.0" : WithoutBrackets(text.substr(0, colon)),
                       .port = *port};
}

std::string ListenAddress::ToString() const {
  return host.find(':') == std::string::npos ? fmt::format("{}:{}", host, port)
                                             : fmt::format("[{}]:{}", host, port);
}

bool IsLoopbackHost(const std::string& host) {
  if (in_addr v4{}; inet_pton(AF_INET, host.c_str(), &v4) == 1) {
    return ntohl(v4.s_addr) >> 24 == IN_LOOPBACKNET;
  }
  if (in6_addr v6{}; inet_pton(AF_INET6, host.c_str(), &v6) == 1) return IN6_IS_ADDR_LOOPBACK(&v6);
  return host == "localhost";
}

bool IsLoopbackAuthority(std::string_view authority) {
  if (!authority.ends_with(']')) authority = authority.substr(0, authority.rfind(':'));
  return IsLoopbackHost(WithoutBrackets(authority));
}

}  // namespace everflame
