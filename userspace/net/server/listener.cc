#include "userspace/net/server/listener.h"

#include <netdb.h>
#include <netinet/tcp.h>
#include <spdlog/spdlog.h>
#include <sys/socket.h>

#include <algorithm>

#include "userspace/net/server/http_limits.h"

namespace everflame {
namespace {

void SetSocketOption(const Descriptor& socket, int level, int option, int value) {
  setsockopt(socket.get(), level, option, &value, sizeof(value));
}

int LocalPortOf(const Descriptor& socket) {
  sockaddr_in6 local{};  // The port has the same place in both families.
  socklen_t size = sizeof(local);
  getsockname(socket.get(), reinterpret_cast<sockaddr*>(&local), &size);
  return ntohs(local.sin6_port);
}

}  // namespace

absl::StatusOr<Descriptor> Listener::Open(ListenAddress& address) {
  const auto failure = [&](std::string_view reason) {
    return Failure("cannot listen on {} ({}); choose another address with --listen",
                   address.ToString(), reason);
  };
  // This name is trusted to mean loopback, so no resolver has a say.
  const std::string host = address.host == "localhost" ? "127.0.0.1" : address.host;
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  const int error = getaddrinfo(host.c_str(), std::to_string(address.port).c_str(), &hints, &found);
  if (error != 0) return failure(gai_strerror(error));
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, freeaddrinfo);

  Descriptor listening(socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (!listening) return failure(std::generic_category().message(errno));
  SetSocketOption(listening, SOL_SOCKET, SO_REUSEADDR, 1);
  SetSocketOption(listening, IPPROTO_TCP, TCP_NODELAY, 1);
  if (found->ai_family == AF_INET6) SetSocketOption(listening, IPPROTO_IPV6, IPV6_V6ONLY, 0);
  if (bind(listening.get(), found->ai_addr, found->ai_addrlen) != 0 ||
      listen(listening.get(), SOMAXCONN) != 0) {
    return failure(std::generic_category().message(errno));
  }
  address.port = LocalPortOf(listening);
  return listening;
}

Listener::Listener(Descriptor socket, Serve serve)
    : socket_(std::move(socket)),
      serve_(std::move(serve)),
      acceptor_([this] { AcceptConnections(); }) {}

Listener::~Listener() {
  shutdown(socket_.get(), SHUT_RDWR);
  acceptor_.join();

  std::unique_lock lock(mutex_);
  const auto all_finished = [&] {
    return std::ranges::all_of(connections_, &Connection::finished_);
  };
  for (const Connection& connection : connections_) shutdown(connection.socket(), SHUT_RD);
  finished_.wait_for(lock, std::chrono::seconds(2), all_finished);
  for (const Connection& connection : connections_) shutdown(connection.socket(), SHUT_RDWR);
  finished_.wait(lock, all_finished);
  JoinFinished();
}

void Listener::AcceptConnections() {
  while (true) {
    Descriptor client(accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
    if (client) {
      Adopt(std::move(client));
    } else if (errno == EINVAL) {  // The socket was shut down.
      return;
    } else {  // Most likely out of descriptors, which trying again at once does not cure.
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
  }
}

void Listener::Adopt(Descriptor socket) {
  std::unique_lock lock(mutex_);
  MakeRoom(lock);
  Connection& connection = connections_.emplace_back(std::move(socket));
  connection.last_active_ns_ = MonotonicNs();
  try {
    connection.thread_ = std::thread([this, &connection] {
      serve_(*this, connection);
      const std::lock_guard finishing(mutex_);
      connection.socket_ = Descriptor();
      connection.finished_ = true;
      finished_.notify_all();
    });
  } catch (const std::system_error& error) {
    spdlog::warn("a connection was closed for lack of a thread: {}", error.what());
    connections_.pop_back();
  }
}

void Listener::MakeRoom(std::unique_lock<std::mutex>& lock) {
  JoinFinished();
  if (connections_.size() < kMaxHttpConnections) return;
  Connection& oldest = *std::ranges::min_element(connections_, {}, [](const Connection& other) {
    return std::pair(other.has_slot_, other.last_active_ns_);
  });
  oldest.evicted_ = true;
  shutdown(oldest.socket(), SHUT_RDWR);
  finished_.wait(lock, [&] { return std::ranges::any_of(connections_, &Connection::finished_); });
  JoinFinished();
}

void Listener::JoinFinished() {
  connections_.remove_if([](Connection& connection) {
    if (connection.finished_) connection.thread_.join();
    return connection.finished_;
  });
}

bool Listener::TakeSlot(Connection& connection) {
  const std::lock_guard lock(mutex_);
  const size_t taken = std::ranges::count_if(connections_, &Connection::has_slot_);
  connection.has_slot_ = taken < kMaxHttpRequests && !connection.evicted_;
  return connection.has_slot_;
}

void Listener::MarkIdle(Connection& connection) {
  const std::lock_guard lock(mutex_);
  connection.has_slot_ = false;
  connection.last_active_ns_ = MonotonicNs();
}

}  // namespace everflame
