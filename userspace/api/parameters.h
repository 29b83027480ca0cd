#pragma once

#include "userspace/net/server/http.h"

namespace everflame {

// A misspelt `selector` would otherwise give a plausible response to another question. `known` has
// spaces between its names.
absl::Status RefuseParametersBeyond(const HttpRequest& request, std::string_view known);

}  // namespace everflame
