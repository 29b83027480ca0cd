#pragma once

#include "userspace/render/format.h"
#include "userspace/server/http.h"

namespace everflame {

// Formats that spell out each stack can be fifty times the size of their profile, so they are
// written while they are sent.
HttpResponse ProfileResponse(const Profile& profile, Format format,
                             std::string_view title = "Everflame");

}  // namespace everflame
