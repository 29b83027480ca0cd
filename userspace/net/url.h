#pragma once

#include <string>
#include <string_view>

#include "userspace/base/status.h"

namespace everflame {

// An http or https address, taken apart so that its secrets stay out of messages.
struct Url {
  // The error does not repeat the text.
  static absl::StatusOr<Url> Parse(std::string_view text);

  // Without the credentials.
  std::string ForRequest() const { return origin + path + (query.empty() ? "" : "?") + query; }
  // Without the query too, which may hold a key.
  std::string ForLog() const { return origin + path; }

  std::string origin;       // "https://host:port"
  std::string path;         // Empty for the root.
  std::string query;        // Without the "?".
  std::string credentials;  // "user:password", decoded; or empty.
};

// Percent-encodes the value of a parameter.
std::string EscapeForQuery(std::string_view text);
// Undoes percent-encoding. A % without two hexadecimal digits stays as it is.
std::string UnescapeUrlPart(std::string_view text);

}  // namespace everflame
