#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include "userspace/server/http.h"
#include "userspace/server/listen_address.h"

namespace everflame {

struct AccessOptions {
  std::string token_file;
  bool insecure_no_token = false;
  std::string tls_cert_file;
  std::string tls_key_file;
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

  // True also if no token is required.
  bool HasToken(const HttpRequest& request);
  // Empty if none is required.
  std::string CurrentToken();

 private:
  AccessGuard(bool on_loopback, std::string token_file)
      : on_loopback_(on_loopback), token_file_(std::move(token_file)) {}

  const bool on_loopback_;
  const std::string token_file_;
  std::mutex mutex_;
  std::string token_;
  bool file_is_bad_ = false;
};

}  // namespace everflame
