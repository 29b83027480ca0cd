#pragma once

#include <absl/functional/function_ref.h>

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "userspace/base/memory_governor.h"
#include "userspace/base/token_bucket.h"
#include "userspace/net/http_client.h"

namespace everflame {

// Every response of an agent says who gave it, so that two addresses of one agent count once.
struct AgentIdentity {
  static constexpr const char* kInstanceHeader = "x-everflame-instance";
  static constexpr const char* kNodeHeader = "x-everflame-node";

  // With a random instance.
  static AgentIdentity OfThisProcess(std::string_view node);

  std::string instance;
  std::string node;
};

struct PeerOptions {
  std::vector<std::string> addresses;  // Each a URL or dns:NAME:PORT.
  std::function<std::string()> token;  // Signs requests. Asked each time, as it may be replaced.
  std::string ca_file;
  bool dns_uses_tls = false;
  MemoryGovernor* governor = nullptr;  // May refuse large responses.
  AgentIdentity self;                  // Empty outside an agent.
  int64_t roll_call_timeout_ns = 3 * kSecond;
  int64_t timeout_ns = 20 * kSecond;
  size_t max_reply_bytes = size_t{8} << 20;
};

struct Peer {
  // Where it is connected to.
  std::string HostAndPort() const;

  std::string name;     // For people. It holds no comma.
  std::string url;      // Without a final slash.
  std::string address;  // Where to connect, if not to the URL's host.
  AgentIdentity identity;
  bool shares_node = false;  // An agent earlier in the list has the same node name.
  // The clock that dates signatures for it, less ours. Nothing if it takes no signatures.
  std::optional<int64_t> clock_offset_ms;
};

struct PeerCall {
  std::string method = "GET";
  std::string path;
  std::string json;
};

// The other agents. Any thread may call any method.
class Peers {
 public:
  static constexpr size_t kMaxPeers = 1024;
  static constexpr size_t kMaxParallel = 32;

  // Why each missing peer is, by its name: a short, printable sentence without a capital or a full
  // stop, such as "it refused this agent's token". It may quote the peer.
  using Reasons = std::map<std::string, std::string>;

  struct Roll {
    std::vector<Peer> present;  // Each agent once, and never this one.
    std::optional<Peer> self;   // If one of the addresses is this agent's.
    std::vector<std::string> missing;
    Reasons reasons;
  };

  static absl::StatusOr<std::unique_ptr<Peers>> Create(PeerOptions options);

  const PeerOptions& options() const { return options_; }

  // Resolves the names afresh, and asks each address who it is.
  Roll CallRoll();

  // Calls the peers in parallel, and hands each one's successful response to `accept`, one at a
  // time. Returns the names of those that gave none, or one that was not accepted, and adds to
  // `reasons` why.
  std::vector<std::string> Ask(
      const std::vector<Peer>& peers, absl::FunctionRef<PeerCall(const Peer&)> call_for,
      absl::FunctionRef<absl::Status(const Peer&, const ClientResponse&)> accept,
      Reasons* reasons = nullptr);

  // Makes the calls in progress, and all later ones, fail at once.
  void Close() { closed_ = true; }

 private:
  struct DnsName {
    std::string host;
    uint16_t port = 0;
  };

  explicit Peers(PeerOptions options) : options_(std::move(options)) {}

  absl::Status AddAddress(std::string_view text);
  absl::Status Resolve(const DnsName& name, std::vector<Peer>& peers) const;
  absl::StatusOr<ClientResponse> Send(const Peer& peer, const PeerCall& call, HttpHeaders headers,
                                      int64_t timeout_ns) const;
  absl::Status Identify(Peer& peer, int64_t timeout_ns) const;
  absl::Status CheckResponse(const Peer& peer,
                             const absl::StatusOr<ClientResponse>& response) const;
  void NoteMissing(const std::string& name, const absl::Status& status, Reasons* reasons);

  const PeerOptions options_;
  std::vector<Peer> listed_;
  std::vector<DnsName> dns_names_;
  std::atomic<bool> closed_ = false;
  std::mutex warned_mutex_;
  std::map<std::string, TokenBucket> warnings_;  // By name, of those warned of in the last minute.
};

}  // namespace everflame
