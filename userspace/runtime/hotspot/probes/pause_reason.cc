#include "userspace/runtime/hotspot/probes/pause_reason.h"

#include <algorithm>

#include "userspace/profile/schema.h"
#include "userspace/runtime/hotspot/jvm.h"
#include "userspace/unwind/file_code.h"

namespace everflame::hotspot {
namespace {

// Parts of the names of HotSpot's functions.
constexpr std::string_view kStoppedIn[] = {"SafepointSynchronize::block", "WaitBarrier::wait",
                                           "SafepointMechanism::process",
                                           "SafepointMechanism::block"};
constexpr std::string_view kAskingIn[] = {"VMThread::execute", "VMThread::wait_until_executed"};
// A thread waits here for a collection of its own, or for the heap's lock during another's.
constexpr std::string_view kCollectingIn[] = {"mem_allocate",
                                              "attempt_allocation",
                                              "allocate_new_tlab",
                                              "MemAllocator::",
                                              "do_collection_pause",
                                              "Heap::collect",
                                              "Heap::try_collect",
                                              "VM_GC_",
                                              "JVM_GC",
                                              "satisfy_failed_metadata_allocation",
                                              "GCLocker::",
                                              "GC_locker::"};
// A concurrent collector holds back a thread that allocates too fast. That is no pause.
constexpr std::string_view kHeldBackIn[] = {"pace_for_alloc", "handle_alloc_failure", "_stall"};
// These say that libjvm.so has names, so the absence of the others means something.
constexpr std::string_view kParkedIn[] = {"Parker::", "Platform", "Monitor::", "Mutex::", "JVM_"};

bool NamesAnyOf(std::span<const std::string_view> functions,
                std::span<const std::string_view> parts) {
  return std::ranges::any_of(functions, [&](std::string_view function) {
    return std::ranges::any_of(parts, [&](auto part) { return function.find(part) != part.npos; });
  });
}

// The JVM's own threads run the pause or stand by; only Java code that called into it is stopped.
bool WaitsInJvmForJava(const Stack& stack) {
  const auto java = std::ranges::find_if(
      stack.frames, [](const Frame& frame) { return frame.code->kind() != Code::Kind::kFile; });
  return java != stack.frames.end() &&
         std::any_of(stack.frames.begin(), java, [](const Frame& frame) {
           return IsLibJvm(static_cast<const FileCode*>(frame.code)->path);
         });
}

}  // namespace

std::optional<std::string_view> PauseReason(const Stack& stack, PauseOverlap pause,
                                            std::span<const std::string_view> functions) {
  using Kind = PauseOverlap::Kind;
  if (!WaitsInJvmForJava(stack)) return std::nullopt;
  const Kind kind = pause.kind;
  const bool collecting = NamesAnyOf(functions, kCollectingIn);
  const bool in_pause = kind == Kind::kCollection || kind == Kind::kSafepoint;
  const bool is_gc = in_pause ? kind == Kind::kCollection : collecting;
  const std::string_view state = is_gc ? states::kGcPause : states::kSafepoint;

  if (NamesAnyOf(functions, kStoppedIn)) return state;
  if (NamesAnyOf(functions, kHeldBackIn) && !pause.coincides) return std::nullopt;
  // The VM thread also runs operations that stop nobody.
  if (NamesAnyOf(functions, kAskingIn) && (collecting || kind != Kind::kNone)) return state;
  if (collecting && kind == Kind::kCollection) return state;
  if (pause.coincides && !NamesAnyOf(functions, kParkedIn)) return state;
  return std::nullopt;
}

}  // namespace everflame::hotspot
