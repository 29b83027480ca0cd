#pragma once

#include <array>
#include <string_view>

// The public names in Everflame's profiles. Dashboards and scripts depend on them.
namespace everflame::names {

constexpr std::string_view kCpu = "cpu";
constexpr std::string_view kOffCpu = "offcpu";
constexpr std::string_view kWall = "wall";
constexpr std::string_view kAllocSpace = "alloc_space";
constexpr std::string_view kSamples = "samples";
constexpr std::string_view kWakeup = "wakeup";
constexpr std::string_view kCulprit = "culprit";

constexpr std::string_view kPid = "pid";
constexpr std::string_view kTid = "tid";
constexpr std::string_view kProcess = "process";
constexpr std::string_view kThread = "thread";
constexpr std::string_view kServiceName = "service_name";
constexpr std::string_view kRuntime = "runtime";
constexpr std::string_view kState = "state";
constexpr std::string_view kSyscall = "syscall";
constexpr std::string_view kActivity = "activity";
constexpr std::string_view kIdle = "idle";
constexpr std::string_view kClass = "class";
constexpr std::string_view kNode = "node";
constexpr std::string_view kPeer = "peer";
constexpr std::string_view kNamespace = "namespace";
constexpr std::string_view kPod = "pod";
constexpr std::string_view kContainer = "container";
constexpr std::string_view kWorkload = "workload";
inline constexpr std::array kPodLabels = {kNamespace, kPod, kContainer, kWorkload};

// On a wait.
constexpr std::string_view kWaker = "waker";
constexpr std::string_view kLock = "lock";
constexpr std::string_view kHolder = "holder";  // Of the lock, as a sweep read it.
constexpr std::string_view kHolderTid = "holder_tid";
constexpr std::string_view kDeadlock = "deadlock";
constexpr std::string_view kSocket = "socket";
constexpr std::string_view kAcceptedSocket = "accepted";  // Its value, on reads.
constexpr std::string_view kQuota = "quota";              // In cores, on throttled time.
// On `wakeup` and `culprit`: the wait that the sample is about.
constexpr std::string_view kWaiter = "waiter";
constexpr std::string_view kWaiterPid = "waiter_pid";
constexpr std::string_view kWaiterFunction = "waiter_function";
constexpr std::string_view kWaiterState = "waiter_state";
constexpr std::string_view kHandOver = "hand_over";  // The waker only passed the lock on.

constexpr std::string_view kTruncatedFrame = "[truncated]";
constexpr std::string_view kPrunedFrame = "[pruned]";  // The leaf of what history has cut short.
// The only frame of time that the kernel measured, but for which no stack was seen.
constexpr std::string_view kNoStackFrame = "[no stack]";

// Paths of the mappings that are no files.
constexpr const char* kKernelMapping = "[kernel]";
constexpr const char* kJitMapping = "[jit]";
constexpr const char* kJavaCompiledMapping = "[java:compiled]";
constexpr const char* kJavaInlinedMapping = "[java:inlined]";
constexpr const char* kJavaInterpretedMapping = "[java:interpreted]";
constexpr const char* kJavaStubMapping = "[java:stub]";
constexpr const char* kLabelMapping = "[label]";  // Root frames that a view made from labels.

}  // namespace everflame::names
