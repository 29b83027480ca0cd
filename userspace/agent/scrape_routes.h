#pragma once

#include "exporters/scrape/scrape_queues.h"
#include "userspace/fleet/peers.h"
#include "userspace/net/server/http_server.h"

namespace everflame {

// /api/v1/scrape/targets, which lists the series of this agent and its peers in the form of
// Prometheus's HTTP service discovery, and /api/v1/scrape, which gives one series' profile.
void AddScrapeRoutes(HttpServer& server, ScrapeQueues& queues, Peers& peers);

}  // namespace everflame
