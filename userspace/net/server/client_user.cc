#include "userspace/net/server/client_user.h"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <cstring>

#include "userspace/base/descriptor.h"

namespace everflame {
namespace {

union SocketAddress {
  sockaddr_in6 v6;  // First, so that {} clears all of it.
  sockaddr_in v4;
  sockaddr any;
};

bool ReadEnds(int connection, SocketAddress& client, SocketAddress& server) {
  socklen_t client_size = sizeof(client);
  socklen_t server_size = sizeof(server);
  return getpeername(connection, &client.any, &client_size) == 0 &&
         getsockname(connection, &server.any, &server_size) == 0;
}

inet_diag_req_v2 RequestForClient(const SocketAddress& client, const SocketAddress& server) {
  constexpr uint32_t kLoopbackInterface = 1;  // Also finds a socket that is bound to it.
  inet_diag_req_v2 request{.sdiag_family = static_cast<uint8_t>(client.any.sa_family),
                           .sdiag_protocol = IPPROTO_TCP,
                           .id = {.idiag_sport = client.v4.sin_port,  // As sin6_port.
                                  .idiag_dport = server.v4.sin_port,
                                  .idiag_if = kLoopbackInterface,
                                  .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}};
  if (client.any.sa_family == AF_INET) {
    request.id.idiag_src[0] = client.v4.sin_addr.s_addr;
    request.id.idiag_dst[0] = server.v4.sin_addr.s_addr;
  } else {
    std::memcpy(request.id.idiag_src, &client.v6.sin6_addr, sizeof(in6_addr));
    std::memcpy(request.id.idiag_dst, &server.v6.sin6_addr, sizeof(in6_addr));
  }
  return request;
}

absl::StatusOr<inet_diag_msg> DescribeSocket(const inet_diag_req_v2& request) {
  const struct {
    nlmsghdr header;
    inet_diag_req_v2 request;
  } question{{sizeof(question), SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST}, request};
  struct {
    nlmsghdr header;
    union {
      inet_diag_msg found;
      nlmsgerr failure;
    };
  } response{};
  // The kernel responds within send(), and only it may write to this socket.
  const Descriptor kernel(socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG));
  if (!kernel || send(kernel.get(), &question, sizeof(question), 0) < 0 ||
      recv(kernel.get(), &response, sizeof(response), MSG_DONTWAIT) < 0) {
    return ErrnoFailure("cannot ask the kernel's sock_diag");
  }
  if (response.header.nlmsg_type == SOCK_DIAG_BY_FAMILY) return response.found;
  return Failure("the client is not on this machine, or the kernel lacks the module tcp_diag ({})",
                 std::generic_category().message(-response.failure.error));
}

}  // namespace

absl::StatusOr<uid_t> UserOfClient(int connection) {
  absl::Status closed = Failure("the client has closed its connection");
  SocketAddress client{};
  SocketAddress server{};
  if (!ReadEnds(connection, client, server)) return closed;
  ASSIGN_OR_RETURN(const inet_diag_msg found, DescribeSocket(RequestForClient(client, server)));
  // A socket that was closed has no inode, and reads as root's. Without any, the kernel describes
  // one that listens on that port. A client that has only finished sending is in FIN_WAIT.
  const bool is_open = found.idiag_inode != 0 &&
                       (found.idiag_state == TCP_ESTABLISHED ||
                        found.idiag_state == TCP_FIN_WAIT1 || found.idiag_state == TCP_FIN_WAIT2);
  // If ours was reset meanwhile, the same ports may now be another user's connection.
  if (!is_open || !ReadEnds(connection, client, server)) return closed;
  return found.idiag_uid;
}

}  // namespace everflame
