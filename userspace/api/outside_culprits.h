#pragma once

#include <optional>

#include "userspace/analysis/report/report.h"
#include "userspace/api/profile_source.h"

// A culprit's samples have its own labels, so a query for some processes leaves out the culprits
// that are in others.
namespace everflame {

// The query for those of the report's findings that may have one. Nothing if there is no need.
std::optional<ProfileQuery> QueryForOutsideCulprits(const Report& report, ProfileQuery query);

// Adds what `culprits` has beyond the samples that `taken` selected.
Profile WithOutsideCulprits(const Profile& profile, const Selector& taken, Profile culprits);

}  // namespace everflame
