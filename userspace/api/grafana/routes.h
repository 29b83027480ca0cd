#pragma once

#include "userspace/api/profile_source.h"
#include "userspace/net/server/http_server.h"

namespace everflame {

// Serves one call of the query service behind Grafana's Pyroscope data source.
HttpResponse CallQuerier(std::string_view method, const HttpRequest& request,
                         ProfileSource& source);

// POST /querier.v1.QuerierService/METHOD, and the other routes that Profiles Drilldown calls.
void AddQuerierRoutes(HttpServer& server, ProfileSource& source);

}  // namespace everflame
