#pragma once

#include "userspace/agent/capture_runner.h"
#include "userspace/collector/session/session.h"

namespace everflame {

// Runs each capture as a session of its own, within the processes of the continuous one, whose
// options these are. That session must outlive the result.
std::unique_ptr<CaptureRunner> MakeCaptureRunner(const SessionOptions& options,
                                                 const Session& continuous);

}  // namespace everflame
