#include "userspace/net/server/tls.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <spdlog/spdlog.h>
#include <sys/stat.h>

namespace everflame {
namespace {

std::string VersionOfFile(const std::string& path) {
  struct stat file{};
  if (stat(path.c_str(), &file) != 0) return "missing";
  return fmt::format("{}:{}:{}.{}", file.st_ino, file.st_size, file.st_ctim.tv_sec,
                     file.st_ctim.tv_nsec);
}

std::string TakeTlsError() {
  const auto error = ERR_get_error();
  ERR_clear_error();
  if (ERR_SYSTEM_ERROR(error)) return std::generic_category().message(ERR_GET_REASON(error));
  const char* reason = ERR_reason_error_string(error);
  return reason != nullptr ? reason : "unknown error";
}

}  // namespace

void TlsDeleter::operator()(SSL_CTX* context) const { SSL_CTX_free(context); }
void TlsDeleter::operator()(SSL* session) const { SSL_free(session); }

absl::StatusOr<std::unique_ptr<TlsIdentity>> TlsIdentity::Load(const std::string& cert_file,
                                                               const std::string& key_file) {
  if (cert_file.empty() != key_file.empty()) {
    return InvalidInput("TLS needs both --tls-cert-file and --tls-key-file");
  }
  std::unique_ptr<TlsIdentity> identity;
  if (cert_file.empty()) return identity;
  identity.reset(new TlsIdentity(cert_file, key_file));
  RETURN_IF_ERROR(identity->ReloadIfChanged());
  return identity;
}

absl::Status TlsIdentity::ReloadIfChanged() {
  const std::string versions = VersionOfFile(cert_file_) + " " + VersionOfFile(key_file_);
  if (std::exchange(loaded_versions_, versions) == versions) return absl::OkStatus();

  std::unique_ptr<SSL_CTX, TlsDeleter> context(SSL_CTX_new(TLS_server_method()));
  if (!context) return Failure("cannot set up TLS: {}", TakeTlsError());
  SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION);
  SSL_CTX_set_options(context.get(), SSL_OP_NO_RENEGOTIATION);
  SSL_CTX_set_mode(context.get(), SSL_MODE_ENABLE_PARTIAL_WRITE);
  SSL_CTX_set_session_cache_mode(context.get(), SSL_SESS_CACHE_OFF);
  // The default asks on the terminal.
  SSL_CTX_set_default_passwd_cb(context.get(), [](char*, int, int, void*) { return 0; });
  if (SSL_CTX_use_certificate_chain_file(context.get(), cert_file_.c_str()) != 1) {
    return InvalidInput("--tls-cert-file: cannot use {} ({}); give a certificate chain in PEM",
                        cert_file_, TakeTlsError());
  }
  if (SSL_CTX_use_PrivateKey_file(context.get(), key_file_.c_str(), SSL_FILETYPE_PEM) != 1 ||
      SSL_CTX_check_private_key(context.get()) != 1) {
    return InvalidInput(
        "--tls-key-file: cannot use {} ({}); give the certificate's key in PEM, not encrypted",
        key_file_, TakeTlsError());
  }
  context_ = std::move(context);
  return absl::OkStatus();
}

TlsSession TlsIdentity::Accept(int socket) {
  const std::lock_guard lock(mutex_);
  if (const absl::Status status = ReloadIfChanged(); !status.ok()) {
    spdlog::warn("the last certificate stays in use: {}", Message(status));
  }
  TlsSession session(SSL_new(context_.get()));
  if (!session || SSL_set_fd(session.get(), socket) != 1) return nullptr;
  SSL_set_accept_state(session.get());
  return session;
}

}  // namespace everflame
