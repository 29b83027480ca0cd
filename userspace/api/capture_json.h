#pragma once

#include "userspace/api/capture_service.h"

namespace everflame {

// Refuses unknown and repeated keys, and values of the wrong type. Limits are the service's affair.
absl::StatusOr<CaptureRequest> ParseCaptureRequest(std::string_view json);

std::string CaptureStatusJson(const CaptureStatus& status);
// {"captures": [STATUS, ...]}, and likewise "parts" if it runs or keeps any for other agents.
std::string CaptureListJson(const std::vector<CaptureStatus>& statuses);

}  // namespace everflame
