#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "userspace/base/status.h"

struct ssl_ctx_st;
struct ssl_st;

namespace everflame {

struct TlsDeleter {
  void operator()(ssl_ctx_st* context) const;
  void operator()(ssl_st* session) const;
};
using TlsSession = std::unique_ptr<ssl_st, TlsDeleter>;

// A server's certificate and key, which are read again when their files change.
class TlsIdentity {
 public:
  // Null if both paths are empty.
  static absl::StatusOr<std::unique_ptr<TlsIdentity>> Load(const std::string& cert_file,
                                                           const std::string& key_file);

  // The handshake happens with the first read. Null if memory has run out.
  TlsSession Accept(int socket);

 private:
  TlsIdentity(std::string cert_file, std::string key_file)
      : cert_file_(std::move(cert_file)), key_file_(std::move(key_file)) {}

  absl::Status ReloadIfChanged();

  const std::string cert_file_;
  const std::string key_file_;
  std::mutex mutex_;
  std::string loaded_versions_;
  std::unique_ptr<ssl_ctx_st, TlsDeleter> context_;
};

}  // namespace everflame
