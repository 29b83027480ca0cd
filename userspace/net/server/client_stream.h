#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>

#include "userspace/net/server/tls.h"

namespace everflame {

enum class Greeting { kNone, kPlain, kTls };

// Waits for the client's first byte, and leaves it unread.
Greeting AwaitGreeting(int socket, int64_t timeout_ns);

// The bytes of one client, plain or through TLS, within limits of time.
class ClientStream {
 public:
  // `socket` does not block, and outlives this. `tls` may be null.
  ClientStream(int socket, TlsSession tls, int64_t timeout_ns)
      : socket_(socket), tls_(std::move(tls)), timeout_ns_(timeout_ns) {}

  // Allows one span of timeout for all the reads that follow.
  void RestartTimeout();
  // Appends what has arrived, and waits if nothing has. False once the client has left or is late.
  bool Read(std::string& out);
  bool timed_out() const { return fault_ == Fault::kTooSlow; }

  void BeginResponse();
  bool Write(std::string_view bytes);
  // Finishing then resets the connection, or a response of unknown length would seem whole.
  void SetMidResponse(bool is_mid_response) { is_mid_response_ = is_mid_response; }

  bool PeerHasLeft() const;
  // Closing with input unread resets the connection, and the client may never see the response.
  void FinishGently();

 private:
  enum class Fault { kNone, kClosed, kTooSlow };

  bool Await(short events) const;
  // The events to wait for after an attempt that moved no bytes, or 0 if none can help.
  short EventsToRetry(ssize_t result, short direction) const;

  const int socket_;
  const TlsSession tls_;
  const int64_t timeout_ns_;
  int64_t deadline_ns_ = 0;
  Fault fault_ = Fault::kNone;
  bool is_mid_response_ = false;
};

}  // namespace everflame
