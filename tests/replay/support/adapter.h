#pragma once

#include <functional>

#include "tests/replay/case.pb.h"
#include "tests/replay/support/result.h"
#include "userspace/base/status.h"
#include "userspace/runtime/registry.h"

// Only adapter.cc knows the collector's classes.
namespace everflame::replay {

// Gives the case's events to a new collector. It needs no privileges.
Result Replay(const pb::Case& recorded, const RuntimeTypes& runtimes = BuiltinRuntimes());

// Profiles `recorded.command_pid()` as `recorded.options()` say, and fills in the rest of the case.
// The command is to wait before its exec until `release` is called.
absl::StatusOr<Result> Record(pb::Case& recorded, const std::function<void()>& release,
                              const std::function<bool()>& has_ended);

}  // namespace everflame::replay
