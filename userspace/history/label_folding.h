#pragma once

#include <string_view>

#include "userspace/profile/builder.h"
#include "userspace/profile/schema.h"

namespace everflame {

// Gives up the labels that the schema folds at that step or an earlier one, so that the set falls
// together with others:
//
//   kThreads    No `tid`; numbers in `thread` become "*".
//   kProcesses  No `pid` either; `thread`, `process` and `class` become "[other]".
//   kServices   Only `state`, `idle` and `activity` remain, and `service_name` is "[other]".
//
// `labels` are in terms of the builder's strings, and so is the result.
Profile::LabelSet FoldLabels(Profile::LabelSet labels, schema::Folding folding,
                             schema::DeclaredLabels declared, ProfileBuilder& builder);

}  // namespace everflame
