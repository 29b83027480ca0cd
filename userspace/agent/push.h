#pragma once

#include "exporters/push/pushers.h"
#include "userspace/config/agent_flags.h"

namespace everflame {

// Errors begin with `option`.
absl::Status AddEach(const char* option, const std::vector<StoreOptions>& stores,
                     const Protocol& protocol, const PushFlags& push, Pushers& pushers);

// What every series gets, pushed or scraped, given the labels of every sample.
StoreLabels LabelsOfSeries(const AgentFlags& flags, StoreLabels labels);

// Adds the stores that the options name. `metrics_page` is not called before Pushers::Start().
absl::Status AddStores(const AgentFlags& flags, StoreLabels labels,
                       const std::function<std::string()>& metrics_page, Pushers& pushers);

}  // namespace everflame
