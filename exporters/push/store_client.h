#pragma once

#include "exporters/push/delivery.h"
#include "exporters/push/protocol.h"
#include "userspace/net/url.h"

namespace everflame {

struct StoreOptions {
  std::string url;
  std::string ca_file;
  std::string bearer_token_file;
  std::string username;
  std::string password_file;
  std::string tenant;
  std::map<std::string, std::string> headers;
  int64_t timeout_ns = 10 * kSecond;
  size_t max_queue_bytes = size_t{16} << 20;
  bool use_environment_proxy = false;
};

// Posts to one store, and reads its responses. Secrets are read anew for each request, so that they
// can be rotated.
class StoreClient {
 public:
  // Fails on options that could never work. `protocol` must outlive the client.
  static absl::StatusOr<std::unique_ptr<StoreClient>> Create(StoreOptions options,
                                                             const Protocol& protocol);

  // `body` is a payload's, or empty. See ClientRequest for the two functions.
  Delivery Post(std::string body, std::function<bool()> cancelled,
                std::function<bool()> awaits_late_response = nullptr);
  // Sends each series in a request of its own, all at once.
  Delivery PostSeries(const Payload& payload, std::function<bool()> cancelled,
                      std::function<bool()> awaits_late_response = nullptr);
  // Sends an empty request on a connection of its own, so it can be called during Post().
  bool Responds(std::function<bool()> cancelled) const;

  std::string address() const;
  int64_t timeout_ns() const { return options_.timeout_ns; }
  // Differs between stores and between their tenants. It stays when a secret file is rotated.
  std::string Fingerprint() const;

 private:
  struct Credentials {
    std::string scheme;  // Empty if there are none.
    std::string encoded;
    std::string password;
  };

  StoreClient(StoreOptions options, Url url, bool is_grpc, const Protocol& protocol)
      : options_(std::move(options)),
        url_(std::move(url)),
        is_grpc_(is_grpc),
        protocol_(protocol) {}

  absl::StatusOr<Credentials> ReadCredentials() const;
  std::vector<Delivery> PostEach(std::vector<std::string> bodies, std::function<bool()> cancelled,
                                 std::function<bool()> awaits_late_response);
  Delivery WithoutResponse(const HttpClient::Exchange& exchange) const;
  Delivery Classify(ClientResponse response, const Credentials& credentials) const;
  std::string WithoutSecrets(std::string text, const Credentials& credentials) const;

  const StoreOptions options_;
  const Url url_;  // With http or https, also for gRPC.
  const bool is_grpc_;
  const Protocol& protocol_;
  HttpClient http_;
};

// The wait that a Retry-After header asks for, in either of its forms; 0 if it makes no sense.
int64_t RetryAfterNs(std::string_view header, int64_t now_unix_ns);

}  // namespace everflame
