#pragma once

#include "userspace/collector/session.h"
#include "userspace/server/capture_runner.h"

namespace everflame {

// Runs each capture as a session of its own, within the processes of the continuous one, whose
// options these are. That session must outlive the result.
std::unique_ptr<CaptureRunner> MakeCaptureRunner(const SessionOptions& options,
                                                 const Session& continuous);

}  // namespace everflame
