#include "userspace/net/server/signature.h"

#include <absl/strings/escaping.h>
#include <openssl/crypto.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>

#include <new>
#include <random>

#include "userspace/base/text.h"
#include "userspace/net/sha256.h"

namespace everflame {
namespace {

// The header is this word, the clock, a nonce, the body's digest, and the MAC.
constexpr std::string_view kSignatureScheme = "Everflame-HMAC";

const uint8_t* BytesOf(std::string_view text) {
  return reinterpret_cast<const uint8_t*>(text.data());
}

std::string DigestOfBody(std::string_view body) { return absl::BytesToHexString(Sha256(body)); }

std::string SignedHeader(std::string_view token, const RequestToSign& request, uint64_t nonce,
                         std::string_view body_digest) {
  const std::string claim =
      fmt::format("{} {} {} {}", kSignatureScheme, request.clock_ms, nonce, body_digest);
  // No part but the last, which the receiver chooses, can hold a line break.
  const std::string text =
      fmt::format("{}\n{}\n{}\n{}", claim, request.method, request.target, request.instance);
  std::string mac(SHA256_DIGEST_LENGTH, '\0');
  if (HMAC(EVP_sha256(), token.data(), static_cast<int>(token.size()), BytesOf(text), text.size(),
           reinterpret_cast<uint8_t*>(mac.data()), nullptr) == nullptr) {
    throw std::bad_alloc();
  }
  return claim + " " + absl::BytesToHexString(mac);
}

struct SignatureClaim {
  explicit SignatureClaim(std::string_view header)
      : is_signed(TakeWord(header) == kSignatureScheme),
        clock_ms(ParseInteger<int64_t>(TakeWord(header)).value_or(-1)),
        nonce(ParseInteger<uint64_t>(TakeWord(header)).value_or(0)),
        body_digest(TakeWord(header)) {}

  bool is_signed;
  int64_t clock_ms;
  uint64_t nonce;
  std::string body_digest;
};

}  // namespace

std::string SignRequest(std::string_view token, const RequestToSign& request) {
  std::random_device random;
  const uint64_t nonce = std::uniform_int_distribution<uint64_t>()(random);
  return SignedHeader(token, request, nonce, DigestOfBody(request.body));
}

bool BodyIsAsSigned(const HttpRequest& request) {
  const SignatureClaim claim(request.Header("Authorization"));
  return !claim.is_signed || claim.body_digest == DigestOfBody(request.body);
}

bool SignatureChecker::Accept(std::string_view token, const HttpRequest& request,
                              int64_t clock_ms) {
  const std::string offered = request.Header("Authorization");
  const SignatureClaim claim(offered);
  // It can be ahead, since a sender counts on from our clock with its own.
  if (!claim.is_signed || claim.clock_ms < clock_ms - kValidMs ||
      claim.clock_ms > clock_ms + kValidMs) {
    return false;
  }
  const std::string expected = SignedHeader(token,
                                            {.instance = instance_,
                                             .method = request.method,
                                             .target = request.target,
                                             .clock_ms = claim.clock_ms},
                                            claim.nonce, claim.body_digest);
  if (offered.size() != expected.size() ||
      CRYPTO_memcmp(offered.data(), expected.data(), expected.size()) != 0) {
    return false;
  }

  const std::lock_guard lock(mutex_);
  if (claim.clock_ms <= forgotten_until_ms_ || !used_.emplace(claim.clock_ms, claim.nonce).second) {
    return false;
  }
  while (used_.size() > kMaxRemembered || used_.begin()->first < clock_ms - kValidMs) {
    forgotten_until_ms_ = used_.begin()->first;
    used_.erase(used_.begin());
  }
  return true;
}

}  // namespace everflame
