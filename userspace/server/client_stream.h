#pragma once

#include <sys/types.h>

#include <array>
#include <span>

#include "userspace/server/tls.h"

namespace everflame {

// The bytes of one client, plain or through TLS, within limits of size and time.
class ClientStream {
 public:
  enum class Fault { kNone, kClosed, kTooSlow, kTooLarge };

  // `socket` does not block, and outlives this. `tls` may be null.
  ClientStream(int socket, TlsSession tls, int64_t patience_ns)
      : socket_(socket), tls_(std::move(tls)), patience_ns_(patience_ns) {}

  // Waits for a first byte, and from then on allows one span of patience for the whole request.
  bool AwaitRequest();
  void AllowBytes(size_t count) { allowed_bytes_ = count; }
  // Returns 0 after a fault.
  size_t Read(std::span<char> out);
  Fault fault() const { return fault_; }

  void BeginAnswer();
  bool Write(std::string_view bytes);
  // Finishing then resets the connection, or an answer of unknown length would seem whole.
  void SetMidAnswer(bool is_mid_answer) { is_mid_answer_ = is_mid_answer; }

  bool PeerHasLeft() const;
  // Closing with input unread resets the connection, and the client may never see the answer.
  void FinishGently();

 private:
  bool Fill();
  bool Await(short events) const;
  // The events to wait for after an attempt that moved no bytes, or 0 if none can help.
  short EventsToRetry(ssize_t result, short direction) const;

  const int socket_;
  const TlsSession tls_;
  const int64_t patience_ns_;
  int64_t deadline_ns_ = 0;
  size_t allowed_bytes_ = 0;
  Fault fault_ = Fault::kNone;
  bool is_mid_answer_ = false;
  std::array<char, 4096> buffer_;
  std::span<char> unread_;
};

}  // namespace everflame
