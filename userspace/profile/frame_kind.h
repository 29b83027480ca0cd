#pragma once

#include "userspace/profile/profile.h"

namespace everflame {

// What decides a frame's colour. web/flame/palette.js lists the kinds in the same order.
enum class FrameKind : uint8_t {
  kNative,
  kCpp,
  kInlined,
  kGo,
  kJavaCompiled,
  kJavaInlined,
  kJavaInterpreted,
  kJavaStub,
  kJit,
  kKernel,
  kOther,  // In no mapping, as in folded text.
  kUnnamed,
  kTruncated,
  kLabel,
};

// `line` is one of `location.lines` itself, not a copy.
FrameKind KindOfFrame(const Profile& profile, const Profile::Location& location,
                      const Profile::Line& line);

bool IsInlinedByJit(const Profile& profile, const Profile::Location& location,
                    const Profile::Line& line);

}  // namespace everflame
