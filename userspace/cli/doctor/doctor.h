#pragma once

#include <string>

#include "userspace/base/status.h"

namespace everflame {

struct DoctorFlags {
  std::string pid;
  bool json = false;
};

absl::StatusOr<int> RunDoctor(const DoctorFlags& flags);

}  // namespace everflame
