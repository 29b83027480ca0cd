#pragma once

#include "userspace/net/server/http_server.h"

namespace everflame {

// GET /: the web UI. It is one page that holds no data, and so needs no token.
void AddUiRoutes(HttpServer& server);

}  // namespace everflame
