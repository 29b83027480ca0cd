#pragma once

#include "userspace/server/http_server.h"
#include "userspace/server/profile_source.h"

namespace everflame {

// /api/v1/diff
void AddDiffRoutes(HttpServer& server, ProfileSource& source);

}  // namespace everflame
