#pragma once

#include "userspace/agent/live_profiles.h"
#include "userspace/net/server/http_server.h"

namespace everflame {

// /debug/pprof/*, as `go tool pprof` expects it. `types` are the sample types being recorded.
void AddPprofRoutes(HttpServer& server, LiveProfiles& live, const std::vector<std::string>& types,
                    const std::function<uint64_t()>& request_cut);

}  // namespace everflame
