#include "userspace/net/server/listen_address.h"

#include <arpa/inet.h>
#include <netdb.h>

#include <array>

#include "userspace/base/text.h"

namespace everflame {
namespace {

std::string WithoutBrackets(std::string_view host) {
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  return std::string(host);
}

// The C library would read only up to a NUL.
bool CanBeHost(std::string_view host) {
  return !host.empty() && host.find_first_of(std::string_view("[]\0", 3)) == std::string_view::npos;
}

std::string HostOfEnd(int socket, decltype(getsockname) read_address) {
  sockaddr_storage storage{};
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof(storage);
  std::array<char, NI_MAXHOST> text{};
  if (read_address(socket, address, &size) != 0 ||
      getnameinfo(address, size, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST) != 0) {
    return "";
  }
  // That is how a socket of both families shows an IPv4 address.
  constexpr std::string_view kMapped = "::ffff:";
  const std::string_view host = text.data();
  return std::string(host.starts_with(kMapped) ? host.substr(kMapped.size()) : host);
}

}  // namespace

ConnectionEnds ConnectionEnds::Of(int socket) {
  return {.own = HostOfEnd(socket, getsockname), .client = HostOfEnd(socket, getpeername)};
}

absl::StatusOr<ListenAddress> ListenAddress::Parse(std::string_view text) {
  const size_t colon = text.rfind(':');
  const auto port = ParseInteger<uint16_t>(text.substr(colon + 1));
  const std::string host = colon == 0 ? "0.0.0.0" : WithoutBrackets(text.substr(0, colon));
  if (colon == std::string_view::npos || !port || !CanBeHost(host)) {
    return InvalidInput("'{}' is not an address to listen on; write it like 127.0.0.1:7979",
                        ToPrintable(text));
  }
  return ListenAddress{.host = host, .port = *port};
}

std::string ListenAddress::ToString() const {
  return host.find(':') == std::string::npos ? fmt::format("{}:{}", host, port)
                                             : fmt::format("[{}]:{}", host, port);
}

bool IsLoopbackHost(const std::string& host) {
  if (!CanBeHost(host)) return false;
  if (in_addr v4{}; inet_pton(AF_INET, host.c_str(), &v4) == 1) {
    return ntohl(v4.s_addr) >> 24 == IN_LOOPBACKNET;
  }
  if (in6_addr v6{}; inet_pton(AF_INET6, host.c_str(), &v6) == 1) return IN6_IS_ADDR_LOOPBACK(&v6);
  return host == "localhost";
}

bool IsLoopbackAuthority(std::string_view authority) {
  const size_t colon = authority.rfind(':');
  if (colon != std::string_view::npos && !authority.ends_with(']')) {
    const std::string_view port = authority.substr(colon + 1);  // HTTP allows an empty one.
    if (!port.empty() && !ParseInteger<uint16_t>(port)) return false;
    authority = authority.substr(0, colon);
  }
  return IsLoopbackHost(WithoutBrackets(authority));
}

}  // namespace everflame
