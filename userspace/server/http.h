#pragma once

#include <functional>
#include <map>
#include <string>

#include "userspace/base/status.h"

namespace everflame {

// Routes see these plain values, so that only one file depends on the HTTP library.
struct HttpRequest {
  std::string path;
  std::map<std::string, std::string> query;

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
};

using HttpHandler = std::function<HttpResponse(const HttpRequest&)>;

inline int HttpStatusOf(const absl::Status& status) {
  switch (status.code()) {
    case absl::StatusCode::kInvalidArgument:
      return 400;
    case absl::StatusCode::kNotFound:
      return 404;
    case absl::StatusCode::kResourceExhausted:
      return 429;
    case absl::StatusCode::kUnavailable:
      return 503;
    default:
      return 500;
  }
}

}  // namespace everflame
