#pragma once

#include "userspace/api/profile_source.h"
#include "userspace/net/server/http_server.h"

namespace everflame {

// /api/v1/diff
void AddDiffRoutes(HttpServer& server, ProfileSource& source);

}  // namespace everflame
