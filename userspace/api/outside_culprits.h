#pragma once

#include <mutex>

#include "userspace/analysis/report/report.h"
#include "userspace/api/profile_source.h"

namespace everflame {

// A culprit's samples have its own labels, so a query for some processes leaves out the culprits
// that are in others. This asks for them if a finding may have one. `report` is that on `profile`.
void AddOutsideCulprits(const ProfileQuery& query, const Profile& profile, ProfileSource& source,
                        std::mutex& rendering, Report& report);

}  // namespace everflame
