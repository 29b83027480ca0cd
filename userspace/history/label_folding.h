#pragma once

#include <string_view>

#include "userspace/profile/builder.h"

namespace everflame {

// How much of a label set is given up, so that it falls together with others.
enum class LabelFolding {
  kNone,
  kThreads,    // No `tid`; numbers in `thread` become "*".
  kProcesses,  // No `pid` either; `thread`, `process` and `class` become "[other]".
  kServices,   // Only `state`, `idle` and `activity` remain, and `service_name` is "[other]".
};

// `labels` are in terms of the builder's strings, and so is the result.
Profile::LabelSet FoldLabels(Profile::LabelSet labels, LabelFolding folding,
                             ProfileBuilder& builder);

}  // namespace everflame
