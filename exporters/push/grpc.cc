#include "exporters/push/grpc.h"

#include <absl/strings/escaping.h>

#include <algorithm>
#include <array>

#include "exporters/push/grpc.pb.h"
#include "userspace/base/text.h"
#include "userspace/net/url.h"
#include "userspace/profile/codec/gzip.h"

namespace everflame {
namespace {

constexpr size_t kGrpcPrefixBytes = 5;  // Whether it is compressed, and its length.

// By number. Those that OTLP allows to be sent again are 429 and 503.
constexpr auto kGrpcCodes = std::to_array<std::pair<std::string_view, int>>({
    {"OK", 200},
    {"CANCELLED", 503},
    {"UNKNOWN", 500},
    {"INVALID_ARGUMENT", 400},
    {"DEADLINE_EXCEEDED", 503},
    {"NOT_FOUND", 404},
    {"ALREADY_EXISTS", 409},
    {"PERMISSION_DENIED", 403},
    {"RESOURCE_EXHAUSTED", 429},
    {"FAILED_PRECONDITION", 400},
    {"ABORTED", 503},
    {"OUT_OF_RANGE", 503},
    {"UNIMPLEMENTED", 404},
    {"INTERNAL", 500},
    {"UNAVAILABLE", 503},
    {"DATA_LOSS", 503},
    {"UNAUTHENTICATED", 401},
});
constexpr size_t kGrpcUnknown = 2;

int64_t RetryDelayNs(std::string_view encoded_details) {
  std::string details;
  grpc::Status status;
  if (!absl::Base64Unescape(AbslView(encoded_details), &details) ||
      !status.ParseFromString(details)) {
    return 0;
  }
  for (const grpc::Status::Detail& detail : status.details()) {
    grpc::RetryInfo info;
    if (detail.type_url().ends_with("/google.rpc.RetryInfo") &&
        info.ParseFromString(detail.value())) {
      return std::clamp<int64_t>(info.retry_delay().seconds(), 0, 3600) * kSecond +
             std::max(info.retry_delay().nanos(), 0);
    }
  }
  return 0;
}

}  // namespace

HttpHeaders GrpcHeaders(bool is_gzipped) {
  return {{"Content-Type", "application/grpc"},
          {"TE", "trailers"},
          {"Grpc-Encoding", is_gzipped ? "gzip" : "identity"}};
}

std::string GrpcFrame(std::string_view message, bool is_gzipped) {
  std::string frame(1, is_gzipped && !message.empty() ? '\1' : '\0');
  for (const int shift : {24, 16, 8, 0}) frame += static_cast<char>(message.size() >> shift);
  return frame.append(message);
}

std::optional<GrpcOutcome> ReadGrpcOutcome(const ClientResponse& response) {
  const std::optional<size_t> number = ParseInteger<size_t>(response.Header("grpc-status"));
  if (!number) return std::nullopt;
  const auto [code, http_status] = kGrpcCodes[*number < kGrpcCodes.size() ? *number : kGrpcUnknown];
  GrpcOutcome outcome{.code = code, .http_status = http_status};
  if (*number != 0) {
    outcome.content = UnescapeUrlPart(response.Header("grpc-message"));
    outcome.retry_after_ns = RetryDelayNs(response.Header("grpc-status-details-bin"));
    // gRPC's own limit on a message has the code of a rate limit.
    if (http_status == 429 && outcome.content.find("larger than max") != std::string::npos) {
      outcome.http_status = 413;
    }
  } else if (response.body.size() >= kGrpcPrefixBytes) {
    outcome.content = response.body.substr(kGrpcPrefixBytes);
    // A server tends to compress its response as the request was.
    if (response.body.front() != 0) {
      outcome.content = Gunzip(outcome.content, size_t{1} << 20).value_or("");
    }
  }
  return outcome;
}

std::string ReadErrorText(const ClientResponse& response) {
  grpc::Status status;
  const bool is_status = response.Header("content-type") == "application/x-protobuf" &&
                         status.ParseFromString(response.body) && !status.message().empty();
  return is_status ? status.message() : response.body;
}

}  // namespace everflame
