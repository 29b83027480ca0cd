#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "userspace/base/status.h"
#include "userspace/base/text_parts.h"

namespace everflame {

// Routes see these plain values, and nothing of the HTTP library.
struct HttpRequest {
  std::string method;
  std::string target;  // The path and the query, as they were sent.
  std::string path;
  std::map<std::string, std::string> query;
  std::vector<std::string> matches;            // The whole path, then the route's groups.
  std::map<std::string, std::string> headers;  // Names are in lower case.
  std::string body;
  // Whether nobody waits for the response any more. Cheap; valid until the handler returns.
  std::function<bool()> client_gone = [] { return false; };
  // For public routes, which anybody can reach. Ask once; valid until the handler returns.
  std::function<bool()> may_read_profiles = [] { return false; };

  // Empty if there is none. The name may be in any case.
  std::string Header(std::string_view name) const;

  std::string Parameter(const std::string& name, const std::string& fallback = {}) const {
    const auto found = query.find(name);
    return found == query.end() || found->second.empty() ? fallback : found->second;
  }
};

struct HttpResponse {
  int status = 200;
  std::string body;
  std::string content_type = "text/plain; charset=utf-8";
  std::map<std::string, std::string> headers;
  TextParts parts;  // If set, they follow `body`.
};

using HttpHandler = std::function<HttpResponse(const HttpRequest&)>;

int HttpStatusOf(const absl::Status& status);

HttpResponse JsonResponse(std::string body, int status = 200);

// {"error": MESSAGE}
HttpResponse JsonError(int status, std::string_view message);
HttpResponse JsonError(const absl::Status& status);
HttpResponse OrJsonError(absl::StatusOr<HttpResponse> response);

// An error from outside any handler, in the form that the clients of `path` understand.
HttpResponse ErrorFor(std::string_view path, int status, std::string_view message);

}  // namespace everflame
