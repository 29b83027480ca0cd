#pragma once

#include <sys/types.h>

#include <memory>
#include <mutex>
#include <optional>

#include "userspace/net/server/http.h"
#include "userspace/net/server/listen_address.h"
#include "userspace/net/server/signature.h"

namespace everflame {

struct AccessOptions {
  std::string token_file;
  bool insecure_no_token = false;
  std::string tls_cert_file;
  std::string tls_key_file;
  std::optional<uid_t> sudo_user;  // Who started the agent through sudo.
};

absl::StatusOr<std::string> ReadAccessToken(const std::string& path);

// Decides who may ask.
class AccessGuard {
 public:
  // Fails if `address` would open profiles to the network by accident.
  static absl::StatusOr<std::unique_ptr<AccessGuard>> Create(const ListenAddress& address,
                                                             const AccessOptions& options);

  // Why a browser may have sent this request for another site's page, if so.
  std::optional<std::string> ForeignSite(const HttpRequest& request) const;

  // Takes signatures for this instance in place of the token. Call it before the first request.
  void AcceptSignatures(std::string instance) { signatures_.emplace(std::move(instance)); }
  // Tells the client how to date its signatures.
  void AddSignatureClock(HttpResponse& response) const;

  // A 401 that says how to get in, unless the client on `socket` may read profiles.
  std::optional<HttpResponse> Refusal(const HttpRequest& request, int socket);
  // The same for a request that was let in, once its body has arrived.
  static std::optional<HttpResponse> RefusalOfBody(const HttpRequest& request);

  // Empty if none is required.
  std::string CurrentToken();

 private:
  AccessGuard(bool on_loopback, AccessOptions options)
      : on_loopback_(on_loopback), options_(std::move(options)) {}

  bool ProvesToken(const HttpRequest& request);
  std::optional<HttpResponse> RefuseWithoutToken(const HttpRequest& request);
  std::optional<HttpResponse> RefuseOtherUser(const HttpRequest& request, int socket) const;

  const bool on_loopback_;
  const AccessOptions options_;
  std::optional<SignatureChecker> signatures_;
  std::mutex mutex_;
  std::string token_;
  bool file_is_bad_ = false;
};

}  // namespace everflame
