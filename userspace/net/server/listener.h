#pragma once

#include <condition_variable>
#include <functional>
#include <list>
#include <mutex>
#include <thread>

#include "userspace/base/descriptor.h"
#include "userspace/net/server/listen_address.h"

namespace everflame {

// Accepts connections and gives each a thread. At the limit, a newcomer takes the place of the
// connection that has gone longest without a request, so idle and slow clients lock nobody out.
class Listener {
 public:
  class Connection {
   public:
    explicit Connection(Descriptor socket) : socket_(std::move(socket)) {}
    int socket() const { return socket_.get(); }

   private:
    friend class Listener;

    Descriptor socket_;
    std::thread thread_;
    int64_t last_active_ns_ = 0;
    bool has_slot_ = false;
    bool evicted_ = false;
    bool finished_ = false;
  };

  // Replaces port 0 in `address` with the one that the kernel chose.
  static absl::StatusOr<Descriptor> Open(ListenAddress& address);

  using Serve = std::function<void(Listener&, Connection&)>;

  Listener(Descriptor socket, Serve serve);
  // Gives the responses in progress a moment, then cuts their connections.
  ~Listener();

  // A connection that has one of the slots for requests is not evicted. False if none is free.
  bool TakeSlot(Connection& connection);
  // Frees its slot, if it has one, and puts it last in line for eviction.
  void MarkIdle(Connection& connection);

 private:
  void AcceptConnections();
  void Adopt(Descriptor socket);
  void MakeRoom(std::unique_lock<std::mutex>& lock);
  void JoinFinished();

  const Descriptor socket_;
  const Serve serve_;
  std::mutex mutex_;
  std::condition_variable finished_;
  std::list<Connection> connections_;
  std::thread acceptor_;
};

}  // namespace everflame
