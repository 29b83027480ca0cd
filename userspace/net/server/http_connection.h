#pragma once

#include <variant>

#include "userspace/net/server/client_stream.h"
#include "userspace/net/server/http.h"

namespace everflame {

// What becomes of a request, as decided before its body is read: a handler, or a refusal.
using Admission = std::variant<HttpHandler, HttpResponse>;

struct HttpConnectionHooks {
  // May fill in the request's `matches`.
  std::function<Admission(HttpRequest&)> admit;
  std::function<void()> responded;
  bool compress = false;
  // Sees every response before it is sent.
  std::function<void(HttpResponse&)> amend = [](HttpResponse&) {};
};

// Speaks HTTP/1.1 until the client leaves or breaks a limit.
void ServeHttpConnection(ClientStream& stream, const HttpConnectionHooks& hooks);

}  // namespace everflame
