#pragma once

#include <string>

#include "userspace/base/text_parts.h"
#include "userspace/profile/profile.h"

namespace everflame {

// The Trace Event format, which Perfetto opens: a track for each thread, with its states and their
// stacks as slices, and an arrow from a waker to the thread that it woke. Times count from the
// profile's start. The profile must have all moments.
std::string RenderTraceEvents(const Profile& profile);
TextParts TraceEventParts(const Profile& profile);

}  // namespace everflame
