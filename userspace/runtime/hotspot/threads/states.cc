#include "userspace/runtime/hotspot/threads/states.h"

#include <absl/container/inlined_vector.h>

#include <algorithm>

#include "userspace/profile/names.h"
#include "userspace/profile/schema.h"

namespace everflame::hotspot {
namespace {

// Beginnings of names. The innermost match counts.
constexpr std::pair<std::string_view, std::string_view> kJvmWaits[] = {
    {"ObjectMonitor::enter", states::kLock},
    {"ObjectMonitor::EnterI", states::kLock},
    {"ObjectMonitor::ReenterI", states::kLock},
    {"ObjectMonitor::reenter", states::kLock},
    {"JVM_Sleep", states::kSleep},
    {"java.lang.Thread.sleep", states::kSleep},
    {"JVM_MonitorWait", states::kIdle},
    {"java.lang.Object.wait", states::kIdle},
    {"Monitor::wait", states::kIdle},
    {"PosixSemaphore::", states::kIdle},
};

constexpr std::string_view kGcOperations[] = {
    "VM_GenCollect", "VM_Serial", "VM_Parallel", "VM_G1",  "VM_CGC",        "VM_CMS",
    "VM_Shenandoah", "VM_Z",      "VM_X",        "VM_GC_", "VM_CollectFor",
};

constexpr std::string_view kLocksPackage = "java.util.concurrent.locks.";
constexpr std::string_view kParkMethod = ".misc.Unsafe.park";

bool Mentions(std::string_view name, std::string_view part) {
  return name.find(part) != std::string_view::npos;
}

// Locks, conditions, latches and semaphores all park through the same synchronizer, so it is the
// caller that tells contention from waiting for work.
std::string_view ParkReason(std::span<const std::string_view> callers) {
  bool acquiring = false;
  for (std::string_view name : callers) {
    if (!name.starts_with(kLocksPackage)) break;
    if (!LockClassAround(name).empty()) return states::kLock;
    if (Mentions(name, "$ConditionObject.")) return acquiring ? states::kLock : states::kIdle;
    acquiring = acquiring || Mentions(name, "Synchronizer.acquire");
  }
  return states::kIdle;
}

// A thread that needs a class waits on its monitor while another links or initialises it. The
// initialiser itself runs under the same function, but as a call into Java.
bool AwaitsClass(std::span<const std::string_view> functions) {
  for (const std::string_view name : functions) {
    if (name.starts_with("JavaCalls::") || name == "call_stub") return false;
    if (name.starts_with("InstanceKlass::initialize") ||
        name.starts_with("InstanceKlass::link_class")) {
      return true;
    }
  }
  return false;
}

// Null unless the frame is a Java method's.
const NamedCode* MethodOf(const Frame& frame) {
  if (frame.code->kind() != Code::Kind::kNamed) return nullptr;
  const auto* code = static_cast<const NamedCode*>(frame.code);
  return code->mapping == std::string_view(names::kJavaStubMapping) ? nullptr : code;
}

JavaWait ReadParkedWait(std::span<const Frame> frames, size_t park) {
  absl::InlinedVector<std::string_view, kTellingJvmFrames> callers;
  JavaWait wait{.kind = JavaWait::Kind::kParkedLock};
  for (size_t i = park + 1; i < frames.size() && wait.lock_class.empty(); ++i) {
    const NamedCode* method = MethodOf(frames[i]);
    if (method == nullptr || !method->name.starts_with(kLocksPackage)) break;
    const std::string_view name = callers.emplace_back(method->name);
    wait.is_timed |= name.ends_with(".parkNanos") || name.ends_with(".parkUntil");
    wait.lock_class = LockClassAround(name);
    if (wait.frame == 0 && (Mentions(name, ".acquire") || Mentions(name, ".doAcquire"))) {
      wait.frame = i;
    }
  }
  return ParkReason(callers) == states::kLock ? wait : JavaWait();
}

}  // namespace

std::string_view LockClassAround(std::string_view name) {
  for (const std::string_view lock : {"java.util.concurrent.locks.ReentrantLock",
                                      "java.util.concurrent.locks.ReentrantReadWriteLock",
                                      "java.util.concurrent.locks.StampedLock"}) {
    if (name.starts_with(lock)) return lock;
  }
  return {};
}

JavaWait ReadJavaWait(std::span<const Frame> frames) {
  frames = frames.first(std::min(frames.size(), kTellingJvmFrames));
  const auto innermost = std::ranges::find_if(frames, MethodOf);
  if (innermost == frames.end()) return {};
  const std::string_view name = MethodOf(*innermost)->name;
  const size_t index = innermost - frames.begin();
  if (name.ends_with(kParkMethod)) return ReadParkedWait(frames, index);
  if (name.starts_with("java.lang.Thread.sleep")) return {};
  const bool awaits_notify = name.starts_with("java.lang.Object.wait");
  return {awaits_notify ? JavaWait::Kind::kForNotify : JavaWait::Kind::kInVm, index};
}

std::optional<std::string_view> JvmWaitReason(std::span<const std::string_view> functions) {
  if (AwaitsClass(functions)) return states::kLock;
  for (size_t i = 0; i < functions.size(); ++i) {
    const std::string_view name = functions[i];
    for (const auto& [beginning, state] : kJvmWaits) {
      if (name.starts_with(beginning)) return state;
    }
    // The compilers' stubs have names even where libjvm.so has no symbols.
    if (Mentions(name, "monitorenter") || Mentions(name, "complete_monitor_locking"))
      return states::kLock;
    if (name.ends_with(kParkMethod)) return ParkReason(functions.subspan(i + 1));
  }
  return std::nullopt;
}

size_t CountFramesOfJvmWait(std::span<const Frame> frames) {
  frames = frames.first(std::min(frames.size(), kTellingJvmFrames));
  const auto caller = std::ranges::find_if(frames, [](const Frame& frame) {
    if (frame.code->kind() != Code::Kind::kNamed) return frame.code->kind() != Code::Kind::kFile;
    const NamedCode* method = MethodOf(frame);
    return method != nullptr && !method->name.starts_with(kLocksPackage) &&
           !method->name.ends_with(kParkMethod);
  });
  return caller == frames.end() ? frames.size() : caller - frames.begin() + 1;
}

bool IsCollectingGarbage(std::span<const std::string_view> functions) {
  return std::ranges::any_of(functions, [](std::string_view name) {
    // An operation that ends in a tail call leaves only the heap's function on the stack.
    return Mentions(name, "Heap::do_collection") || Mentions(name, "Heap::do_full_collection") ||
           Mentions(name, "Heap::satisfy_failed_allocation") ||
           std::ranges::any_of(kGcOperations, [&](auto text) { return name.starts_with(text); });
  });
}

}  // namespace everflame::hotspot
