#include "userspace/net/server/client_stream.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "userspace/net/server/http_limits.h"

namespace everflame {

Greeting AwaitGreeting(int socket, int64_t timeout_ns) {
  pollfd watched{.fd = socket, .events = POLLIN};
  TEMP_FAILURE_RETRY(poll(&watched, 1, static_cast<int>(timeout_ns / kMillisecond)));
  uint8_t first = 0;
  if (recv(socket, &first, 1, MSG_PEEK) != 1) return Greeting::kNone;
  return first == SSL3_RT_HANDSHAKE ? Greeting::kTls : Greeting::kPlain;
}

void ClientStream::RestartTimeout() { deadline_ns_ = MonotonicNs() + timeout_ns_; }

bool ClientStream::Read(std::string& out) {
  std::array<char, 4096> buffer;
  while (fault_ == Fault::kNone) {
    const ssize_t count = tls_
                              ? SSL_read(tls_.get(), buffer.data(), static_cast<int>(buffer.size()))
                              : recv(socket_, buffer.data(), buffer.size(), 0);
    if (count > 0) {
      out.append(buffer.data(), count);
      return true;
    }
    if (const short events = EventsToRetry(count, POLLIN); events == 0) {
      fault_ = Fault::kClosed;
    } else if (!Await(events)) {
      fault_ = Fault::kTooSlow;
    }
  }
  return false;
}

void ClientStream::BeginResponse() { deadline_ns_ = MonotonicNs() + kLongestHttpResponseNs; }

bool ClientStream::Write(std::string_view bytes) {
  while (!bytes.empty()) {
    const size_t size = std::min<size_t>(bytes.size(), 1 << 20);
    const ssize_t count = tls_ ? SSL_write(tls_.get(), bytes.data(), static_cast<int>(size))
                               : send(socket_, bytes.data(), size, MSG_NOSIGNAL);
    if (count > 0) {
      bytes.remove_prefix(count);
    } else if (const short events = EventsToRetry(count, POLLOUT); events == 0 || !Await(events)) {
      fault_ = Fault::kClosed;
      return false;
    }
  }
  return true;
}

short ClientStream::EventsToRetry(ssize_t result, short direction) const {
  if (!tls_) return result < 0 && (errno == EAGAIN || errno == EINTR) ? direction : short{0};
  const int error = SSL_get_error(tls_.get(), static_cast<int>(result));
  ERR_clear_error();
  if (error == SSL_ERROR_WANT_READ) return POLLIN;
  return error == SSL_ERROR_WANT_WRITE ? POLLOUT : 0;
}

bool ClientStream::Await(short events) const {
  const int64_t left_ns = std::min(deadline_ns_ - MonotonicNs(), timeout_ns_);
  pollfd watched{.fd = socket_, .events = events};
  return left_ns > 0 && poll(&watched, 1, static_cast<int>(left_ns / kMillisecond) + 1) != 0;
}

bool ClientStream::PeerHasLeft() const {
  pollfd watched{.fd = socket_, .events = POLLRDHUP};
  return poll(&watched, 1, 0) > 0;
}

void ClientStream::FinishGently() {
  if (is_mid_response_) {
    const linger reset{.l_onoff = 1, .l_linger = 0};
    setsockopt(socket_, SOL_SOCKET, SO_LINGER, &reset, sizeof(reset));
    return;
  }
  if (tls_ && fault_ != Fault::kClosed) SSL_shutdown(tls_.get());
  shutdown(socket_, SHUT_WR);
  deadline_ns_ = MonotonicNs() + kSecond;
  std::array<char, 4096> buffer;
  while (Await(POLLIN) && recv(socket_, buffer.data(), buffer.size(), 0) > 0) {
  }
}

}  // namespace everflame
