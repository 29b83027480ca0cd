#include "userspace/fleet/peers.h"

#include <absl/strings/ascii.h>
#include <netdb.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <nlohmann/json.hpp>
#include <random>
#include <set>
#include <thread>

#include "userspace/base/json_nesting.h"
#include "userspace/base/text.h"
#include "userspace/net/server/signature.h"
#include "userspace/net/url.h"

namespace everflame {
namespace {

constexpr size_t kMaxIdentityBytes = 255;

void InParallel(size_t count, absl::FunctionRef<void(size_t)> work) {
  std::atomic<size_t> next = 0;
  const auto drain = [&] {
    for (size_t i = next++; i < count; i = next++) work(i);
  };
  std::vector<std::jthread> helpers;
  for (size_t i = 1; i < std::min(count, Peers::kMaxParallel); ++i) helpers.emplace_back(drain);
  drain();
}

HttpHeaders CredentialsFor(const Peer& peer, const PeerCall& call, const std::string& token) {
  if (token.empty()) return {};
  const RequestToSign request{
      .instance = peer.identity.instance,
      .method = call.method,
      .target = call.path,
      .body = call.json,
      .clock_ms = MonotonicNs() / kMillisecond + peer.clock_offset_ms.value_or(0)};
  return {{"Authorization", SignRequest(token, request)}};
}

// An agent's own sentence, or else the start of whatever came back.
std::string ErrorInResponse(const ClientResponse& response) {
  constexpr size_t kMaxErrorBytes = 4096;
  if (response.body.size() > kMaxErrorBytes || JsonNestsTooDeeply(response.body)) {
    return response.Describe();
  }
  const auto object = nlohmann::json::parse(response.body, nullptr, false);
  const auto error = object.find("error");
  if (error == object.end() || !error->is_string()) return response.Describe();
  return fmt::format("HTTP {}: {}", response.status, error->get<std::string>());
}

}  // namespace

AgentIdentity AgentIdentity::OfThisProcess(std::string_view node) {
  std::random_device random;
  return {fmt::format("{:08x}{:08x}{:08x}", random(), random(), random()),
          ToPrintable(node.substr(0, kMaxIdentityBytes))};
}

std::string Peer::HostAndPort() const {
  std::string_view rest = name;  // A URL whose host is `address`, if there is one.
  rest.remove_prefix(rest.find("://") + 3);
  return std::string(TakeUntil(rest, '/'));
}

absl::StatusOr<std::unique_ptr<Peers>> Peers::Create(PeerOptions options) {
  std::unique_ptr<Peers> peers(new Peers(std::move(options)));
  const PeerOptions& given = peers->options_;
  if (given.addresses.size() > kMaxPeers) return InvalidInput("give at most {} agents", kMaxPeers);
  for (const std::string& address : given.addresses) {
    RETURN_IF_ERROR(peers->AddAddress(Trim(address)));
  }
  if (!given.ca_file.empty() && access(given.ca_file.c_str(), R_OK) != 0) {
    return ErrnoFailure("cannot read the CA file {}", given.ca_file);
  }
  return peers;
}

absl::Status Peers::AddAddress(std::string_view text) {
  if (text.starts_with("dns:")) {
    text.remove_prefix(4);
    const std::string host(TakeUntil(text, ':'));
    const uint16_t port = ParseInteger<uint16_t>(text).value_or(0);
    const auto is_legal = [](char c) {
      return absl::ascii_isalnum(c) || c == '.' || c == '-' || c == '_';
    };
    if (host.empty() || port == 0 || !std::all_of(host.begin(), host.end(), is_legal)) {
      return InvalidInput("write dns:NAME:PORT, such as dns:everflame.monitoring:7979");
    }
    dns_names_.push_back({host, port});
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(const Url url, Url::Parse(text));
  std::string base = url.ForLog();
  while (base.ends_with('/')) base.pop_back();
  if (!url.credentials.empty() || !url.query.empty() || base.find(',') != std::string::npos) {
    return InvalidInput("{}: an agent's URL has no password, query or comma; use --token-file",
                        base);
  }
  listed_.push_back({.name = base, .url = base});
  return absl::OkStatus();
}

absl::Status Peers::Resolve(const DnsName& name, std::vector<Peer>& peers) const {
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  if (const int error = getaddrinfo(name.host.c_str(), nullptr, &hints, &first); error != 0) {
    return Failure("cannot resolve it: {}", gai_strerror(error));
  }
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner(first, freeaddrinfo);
  // A name with both kinds of address lists each agent twice, and most listen on only one.
  std::set<std::string> ipv4;
  std::set<std::string> ipv6;
  for (const addrinfo* each = first; each != nullptr; each = each->ai_next) {
    std::array<char, NI_MAXHOST> text{};
    if (getnameinfo(each->ai_addr, each->ai_addrlen, text.data(), text.size(), nullptr, 0,
                    NI_NUMERICHOST) != 0) {
      continue;
    }
    if (each->ai_family == AF_INET) ipv4.insert(text.data());
    if (each->ai_family == AF_INET6) ipv6.insert(fmt::format("[{}]", text.data()));
  }
  for (const std::string& address : ipv4.empty() ? ipv6 : ipv4) {
    if (peers.size() == kMaxPeers) return Failure("only {} of its addresses are asked", kMaxPeers);
    const bool tls = options_.dns_uses_tls;
    Peer& peer = peers.emplace_back();
    peer.name = peer.url = fmt::format("http{}://{}:{}", tls ? "s" : "", address, name.port);
    if (!tls) continue;
    // The certificate is made out to the name.
    peer.url = fmt::format("https://{}:{}", name.host, name.port);
    peer.address = address;
  }
  return absl::OkStatus();
}

absl::Status Peers::Identify(Peer& peer, int64_t timeout_ns) const {
  absl::StatusOr<ClientResponse> sent = Send(peer, {.path = "/healthz"}, {}, timeout_ns);
  if (ServerLacksTls(sent.status())) {
    return Failure("it does not speak TLS; give it a certificate, or ask it with http://");
  }
  ASSIGN_OR_RETURN(const ClientResponse response, std::move(sent));
  const auto header = [&](const char* name) {
    return ToValidUtf8(response.Header(name).substr(0, kMaxIdentityBytes));
  };
  peer.identity = {header(AgentIdentity::kInstanceHeader), header(AgentIdentity::kNodeHeader)};
  if (peer.identity.instance.empty()) {
    // An agent does not name itself to a client that should have used TLS.
    if (response.status == 400) return Failure("it answered {}", ErrorInResponse(response));
    return Failure("it is not an Everflame agent ({})", response.Describe());
  }
  if (const auto clock_ms = ParseInteger<int64_t>(response.Header(kSignatureClockHeader))) {
    peer.clock_offset_ms =
        std::clamp<int64_t>(*clock_ms, 0, INT64_MAX / 2) - MonotonicNs() / kMillisecond;
  }
  return absl::OkStatus();
}

Peers::Roll Peers::CallRoll() {
  Roll roll;
  std::vector<Peer> peers = listed_;
  for (const DnsName& name : dns_names_) {
    if (const absl::Status status = Resolve(name, peers); !status.ok()) {
      NoteMissing(roll.missing.emplace_back(fmt::format("dns:{}:{}", name.host, name.port)), status,
                  &roll.reasons);
    }
  }
  // Each peer has little time, so that a few that hang do not use up that of those behind them.
  const int64_t deadline_ns = MonotonicNs() + 3 * options_.roll_call_timeout_ns;
  std::vector<absl::Status> outcomes(peers.size());
  InParallel(peers.size(), [&](size_t i) {
    const int64_t time_ns = std::min(options_.roll_call_timeout_ns, deadline_ns - MonotonicNs());
    outcomes[i] = Identify(peers[i], time_ns);
  });

  std::set<std::string> instances{options_.self.instance};
  std::set<std::string> nodes{options_.self.node};
  for (size_t i = 0; i < peers.size(); ++i) {
    if (!outcomes[i].ok()) {
      NoteMissing(roll.missing.emplace_back(peers[i].name), outcomes[i], &roll.reasons);
    } else if (instances.insert(peers[i].identity.instance).second) {
      peers[i].shares_node = !nodes.insert(peers[i].identity.node).second;
      roll.present.push_back(std::move(peers[i]));
    } else if (!roll.self && peers[i].identity.instance == options_.self.instance) {
      roll.self = std::move(peers[i]);
    }
  }
  return roll;
}

std::vector<std::string> Peers::Ask(
    const std::vector<Peer>& peers, absl::FunctionRef<PeerCall(const Peer&)> call_for,
    absl::FunctionRef<absl::Status(const Peer&, const ClientResponse&)> accept, Reasons* reasons) {
  const std::string token = options_.token ? options_.token() : "";
  const int64_t deadline_ns = MonotonicNs() + options_.timeout_ns;
  std::vector<absl::Status> outcomes(peers.size());
  std::mutex accepting;
  InParallel(peers.size(), [&](size_t i) {
    const PeerCall call = call_for(peers[i]);
    const absl::StatusOr<ClientResponse> response =
        Send(peers[i], call, CredentialsFor(peers[i], call, token), deadline_ns - MonotonicNs());
    const std::lock_guard lock(accepting);
    outcomes[i] = CheckResponse(peers[i], response);
    constexpr size_t kSmallReplyBytes = 16 << 10;
    constexpr size_t kGrowthWhenUnpacked = 24;
    if (outcomes[i].ok() && options_.governor != nullptr &&
        response->body.size() > kSmallReplyBytes) {
      outcomes[i] =
          options_.governor->Admit("queries", kGrowthWhenUnpacked * response->body.size());
    }
    if (outcomes[i].ok()) outcomes[i] = accept(peers[i], *response);
  });
  std::vector<std::string> missing;
  for (size_t i = 0; i < peers.size(); ++i) {
    if (!outcomes[i].ok()) NoteMissing(missing.emplace_back(peers[i].name), outcomes[i], reasons);
  }
  return missing;
}

absl::StatusOr<ClientResponse> Peers::Send(const Peer& peer, const PeerCall& call,
                                           HttpHeaders headers, int64_t timeout_ns) const {
  if (timeout_ns <= 0) return absl::DeadlineExceededError("slower agents left no time to ask it");
  if (!call.json.empty()) headers.emplace_back("Content-Type", "application/json");
  return HttpClient().Send({.method = call.method,
                            .url = peer.url + call.path,
                            .headers = std::move(headers),
                            .body = call.json,
                            .timeout_ns = timeout_ns,
                            .ca_file = options_.ca_file,
                            .max_response_bytes = options_.max_reply_bytes,
                            .cancelled = [this] { return closed_.load(); },
                            .connect_to = peer.address});
}

absl::Status Peers::CheckResponse(const Peer& peer,
                                  const absl::StatusOr<ClientResponse>& response) const {
  RETURN_IF_ERROR(response.status());
  const std::string_view instance = response->Header(AgentIdentity::kInstanceHeader);
  const bool succeeded = response->status / 100 == 2;
  // An error without an instance is a proxy's, and says more.
  if (instance != peer.identity.instance && (succeeded || !instance.empty())) {
    return Failure("it restarted, or its address balances load; give each agent's own address");
  }
  if (succeeded) return absl::OkStatus();
  if (response->status != 401 || !response->Header("www-authenticate").starts_with("Basic")) {
    return Failure("it answered {}", ErrorInResponse(*response));
  }
  if (!options_.token || options_.token().empty()) {
    return Failure("it needs a token; give --token-file");
  }
  if (!peer.clock_offset_ms) return Failure("it is too old to take signed requests; upgrade it");
  return Failure("it refused {} token", options_.self.instance.empty() ? "the" : "this agent's");
}

// Warns once a minute for each peer, however often a dashboard asks.
void Peers::NoteMissing(const std::string& name, const absl::Status& status, Reasons* reasons) {
  const std::string reason = ToPrintable(Message(status).substr(0, 500));
  if (reasons != nullptr) (*reasons)[name] = reason;
  const int64_t now_ns = MonotonicNs();
  const std::lock_guard lock(warned_mutex_);
  std::erase_if(warnings_, [&](const auto& entry) { return entry.second.HasToken(now_ns); });
  if (warnings_.size() < kMaxPeers &&
      warnings_.try_emplace(name, 60 * kSecond).first->second.TryTake(now_ns)) {
    spdlog::warn("{} did not reply: {}", name, reason);
  }
}

}  // namespace everflame
