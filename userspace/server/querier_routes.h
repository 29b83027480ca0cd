#pragma once

#include "userspace/server/http_server.h"
#include "userspace/server/profile_source.h"

namespace everflame {

// Answers one call of the query service behind Grafana's Pyroscope data source.
HttpResponse CallQuerier(std::string_view method, const HttpRequest& request,
                         ProfileSource& source);

// POST /querier.v1.QuerierService/METHOD
void AddQuerierRoutes(HttpServer& server, ProfileSource& source);

}  // namespace everflame
