#pragma once

#include <cstddef>

#include "userspace/base/clock.h"

namespace everflame {

constexpr size_t kMaxHttpUrlBytes = 8 << 10;
constexpr size_t kMaxHttpHeadBytes = 32 << 10;  // The request line and the headers.
constexpr size_t kMaxHttpBodyBytes = 64 << 10;  // After decompression.
constexpr size_t kHttpChunkBytes = 256 << 10;   // Of a response that is written as it is sent.

// Each connection has a thread. Those that are not in one of the counted requests can be closed to
// make room, so there is always a thread for a probe or a scrape.
constexpr size_t kMaxHttpConnections = 128;
constexpr size_t kMaxHttpRequests = 96;  // Grafana sends one for each panel, all at once.
static_assert(kMaxHttpRequests < kMaxHttpConnections);

// For a whole request to arrive, for an idle connection, and for any progress with a response.
constexpr int64_t kHttpTimeoutNs = 10 * kSecond;
constexpr int64_t kLongestHttpResponseNs = 120 * kSecond;

}  // namespace everflame
