#include "userspace/net/server/client_user.h"

#include <gmock/gmock.h>
#include <netdb.h>
#include <sys/socket.h>
#include <unistd.h>

#include "userspace/net/server/listener.h"

namespace everflame::client_user_test {
namespace {

constexpr uid_t kNobody = 65534;

// Both ends of a connection over loopback.
struct Ends {
  Ends(const std::string& server_host, const std::string& dialled_host) {
    ListenAddress address{.host = server_host};
    const Descriptor listening = Listener::Open(address).value();
    const addrinfo hints{.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM};
    addrinfo* found = nullptr;
    EXPECT_EQ(
        getaddrinfo(dialled_host.c_str(), std::to_string(address.port).c_str(), &hints, &found), 0);
    client = Descriptor(socket(found->ai_family, SOCK_STREAM, 0));
    // Root gives its socket away, since a lookup that went wrong would say root too.
    user = fchown(client.get(), kNobody, -1) == 0 ? kNobody : geteuid();
    EXPECT_EQ(connect(client.get(), found->ai_addr, found->ai_addrlen), 0);
    freeaddrinfo(found);
    server = Descriptor(accept(listening.get(), nullptr, nullptr));
  }

  Descriptor client;
  Descriptor server;
  uid_t user = 0;
};

TEST(UserOfClient, IsWhoOwnsTheOtherEnd) {
  // A JVM reaches IPv4 addresses through sockets of IPv6.
  for (const auto& [host, dialled] : {std::pair{"127.0.0.1", "127.0.0.1"},
                                      {"127.0.0.2", "127.0.0.2"},
                                      {"127.0.0.1", "::ffff:127.0.0.1"},
                                      {"::1", "::1"}}) {
    const Ends ends(host, dialled);
    EXPECT_EQ(UserOfClient(ends.server.get()).value_or(-1), ends.user) << dialled;
    shutdown(ends.client.get(), SHUT_WR);
    EXPECT_EQ(UserOfClient(ends.server.get()).value_or(-1), ends.user) << dialled;
  }
}

TEST(UserOfClient, IsUnknownOnceThatEndIsClosed) {
  Ends ends("127.0.0.1", "127.0.0.1");
  ends.client = Descriptor();
  EXPECT_FALSE(UserOfClient(ends.server.get()).ok());
  usleep(100'000);  // Once its FIN is acknowledged, the kernel keeps only a small stand-in.
  EXPECT_FALSE(UserOfClient(ends.server.get()).ok());
}

TEST(UserOfClient, IsUnknownOnceThatEndIsReset) {
  Ends ends("127.0.0.1", "127.0.0.1");
  const linger reset{.l_onoff = 1, .l_linger = 0};
  setsockopt(ends.client.get(), SOL_SOCKET, SO_LINGER, &reset, sizeof(reset));
  ends.client = Descriptor();
  EXPECT_FALSE(UserOfClient(ends.server.get()).ok());
}

}  // namespace
}  // namespace everflame::client_user_test
