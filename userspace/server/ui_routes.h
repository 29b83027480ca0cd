#pragma once

#include "userspace/server/http_server.h"

namespace everflame {

// GET /: the web UI. It is one page that holds no data, and so needs no token.
void AddUiRoutes(HttpServer& server);

}  // namespace everflame
