#pragma once

#include <optional>

#include "userspace/net/http_client.h"

// A unary gRPC call is a POST over HTTP/2, with a framed body and its outcome in the trailers.
namespace everflame {

HttpHeaders GrpcHeaders(bool is_gzipped);
std::string GrpcFrame(std::string_view message, bool is_gzipped);

struct GrpcOutcome {
  std::string_view code;  // Such as "UNAVAILABLE".
  int http_status = 0;    // The one that calls for the same treatment.
  std::string content;    // The response if the code is "OK", and else the server's words.
  int64_t retry_after_ns = 0;
};

// Nothing if it has no gRPC status, and so comes from some other kind of server.
std::optional<GrpcOutcome> ReadGrpcOutcome(const ClientResponse& response);

// OTLP's errors are such a status over plain HTTP too. Any other body is returned as it is.
std::string ReadErrorText(const ClientResponse& response);

}  // namespace everflame
