#pragma once

#include "userspace/api/capture_service.h"
#include "userspace/net/server/http_server.h"

namespace everflame {

// /api/v1/captures. A request with `local=true` in its URL goes to `local`, and any other to `all`,
// which is the same service unless there are peers.
void AddCaptureRoutes(HttpServer& server, CaptureService& all, CaptureService& local);

}  // namespace everflame
