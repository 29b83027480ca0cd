#pragma once

#include <memory>
#include <optional>

#include "userspace/net/server/client_stream.h"
#include "userspace/net/server/http.h"

namespace everflame {

// Reads the requests of one connection, within the limits of http_limits.h.
class HttpReader {
 public:
  explicit HttpReader(ClientStream& stream);
  ~HttpReader();

  // False if the client has left, or stays silent for too long.
  bool AwaitRequest();

  // Each returns a refusal if the request is bad. Only a good head has a body to read.
  std::optional<HttpResponse> ReadHead(HttpRequest& request);
  std::optional<HttpResponse> ReadBody(HttpRequest& request);

  // False after a bad request, and while a body is unread: it could be taken for the next request.
  bool AllowsAnotherRequest() const;
  bool ClientKnowsChunks() const;

 private:
  struct Message;

  ClientStream& stream_;
  std::string unparsed_;
  std::unique_ptr<Message> message_;
};

}  // namespace everflame
