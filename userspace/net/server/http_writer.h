#pragma once

#include "userspace/net/server/client_stream.h"
#include "userspace/net/server/http.h"

namespace everflame {

// What a request asks of the form of its response.
struct ResponseForm {
  bool head_only = false;
  bool may_gzip = false;
  bool may_chunk = false;  // Otherwise, closing the connection ends a response in parts.
  bool keep_alive = false;
};

// False if the client did not take all of it.
bool WriteHttpResponse(ClientStream& stream, HttpResponse response, const ResponseForm& form);

}  // namespace everflame
