#pragma once

#include <optional>
#include <string_view>

#include "userspace/profile/profile.h"

// What Everflame knows about each sample type, label and state.
namespace everflame::schema {

// Nothing unless it is one that Everflame records.
std::optional<Profile::ValueType> FindType(std::string_view name);

}  // namespace everflame::schema

// The values of the label `state`.
namespace everflame::states {

constexpr std::string_view kRunning = "running";
constexpr std::string_view kRunQueue = "runqueue";
constexpr std::string_view kInterrupt = "interrupt";
constexpr std::string_view kLock = "lock";
constexpr std::string_view kIdle = "idle";
constexpr std::string_view kSleep = "sleep";
constexpr std::string_view kPoll = "poll";
constexpr std::string_view kNetwork = "network";
constexpr std::string_view kPipe = "pipe";
constexpr std::string_view kDisk = "disk";
constexpr std::string_view kStopped = "stopped";
constexpr std::string_view kGcPause = "gc_pause";
constexpr std::string_view kSafepoint = "safepoint";
constexpr std::string_view kOther = "other";

}  // namespace everflame::states

// The values of the label `activity`.
namespace everflame::activities {

constexpr std::string_view kApp = "app";
constexpr std::string_view kGc = "gc";
constexpr std::string_view kJit = "jit";
constexpr std::string_view kVm = "vm";

}  // namespace everflame::activities
