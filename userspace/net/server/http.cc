#include "userspace/net/server/http.h"

#include <absl/strings/ascii.h>

#include "userspace/base/json_text.h"
#include "userspace/base/text.h"

namespace everflame {
namespace {

std::string_view ConnectCodeOfHttpStatus(int status) {
  switch (status) {
    case 401:
      return "unauthenticated";
    case 403:
      return "permission_denied";
    case 404:
    case 405:
      return "unimplemented";
    case 408:
      return "deadline_exceeded";
    case 413:
    case 429:
    case 431:
      return "resource_exhausted";
    default:
      return status < 500 ? "invalid_argument" : "internal";
  }
}

}  // namespace

std::string HttpRequest::Header(std::string_view name) const {
  const auto found = headers.find(absl::AsciiStrToLower(AbslView(name)));
  return found == headers.end() ? std::string() : found->second;
}

int HttpStatusOf(const absl::Status& status) {
  switch (status.code()) {
    case absl::StatusCode::kInvalidArgument:
    case absl::StatusCode::kOutOfRange:
      return 400;
    case absl::StatusCode::kNotFound:
      return 404;
    case absl::StatusCode::kAlreadyExists:
    case absl::StatusCode::kAborted:
      return 409;
    case absl::StatusCode::kResourceExhausted:
      return 429;
    case absl::StatusCode::kUnimplemented:
      return 501;
    case absl::StatusCode::kCancelled:
    case absl::StatusCode::kUnavailable:
      return 503;
    case absl::StatusCode::kDeadlineExceeded:
      return 504;
    default:
      return 500;
  }
}

HttpResponse JsonResponse(std::string body, int status) {
  return {.status = status, .body = std::move(body), .content_type = "application/json"};
}

HttpResponse JsonError(int status, std::string_view message) {
  return JsonResponse(fmt::format("{{\"error\":{}}}\n", JsonString(message)), status);
}

HttpResponse JsonError(const absl::Status& status) {
  return JsonError(HttpStatusOf(status), Message(status));
}

HttpResponse OrJsonError(absl::StatusOr<HttpResponse> response) {
  return response.ok() ? *std::move(response) : JsonError(response.status());
}

HttpResponse ErrorFor(std::string_view path, int status, std::string_view message) {
  if (path.starts_with("/debug/pprof")) {
    // Only with this header does pprof show the text to its user.
    return {
        .status = status, .body = fmt::format("{}\n", message), .headers = {{"X-Go-Pprof", "1"}}};
  }
  if (!path.starts_with("/querier.")) return JsonError(status, message);
  return JsonResponse(fmt::format(R"({{"code":"{}","message":{}}})",
                                  ConnectCodeOfHttpStatus(status), JsonString(message)),
                      status);
}

}  // namespace everflame
