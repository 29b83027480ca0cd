#pragma once

#include "userspace/base/memory_governor.h"
#include "userspace/frames/frame_unwinder.h"
#include "userspace/kernel/record.h"
#include "userspace/runtime/annotations.h"
#include "userspace/runtime/host.h"

// A runtime's objects on the draining thread. Each method does nothing unless it is overridden.
// runtime_type.h is where they come from.
namespace everflame {

// What a runtime knows of one thread.
class RuntimeThread {
 public:
  virtual ~RuntimeThread() = default;

  // Called with each of the thread's records.
  virtual void Observe(const Record& record) = 0;
  // Null while nothing is known beyond what the kernel says.
  virtual const std::shared_ptr<const ThreadLabels>& labels() const = 0;
  // May correct what labels() gave for an earlier sample.
  virtual void Revise(std::shared_ptr<const ThreadLabels>& /*labels*/) const {}
};

// One runtime in one process. A process can have several.
class Runtime {
 public:
  using WalkAttempt = absl::FunctionRef<WalkEnd()>;

  virtual ~Runtime() = default;

  // Also when a file that could not be read may be tried again. Not for what a fork inherits.
  virtual void OnMappingsChanged() {}
  // Called first with each record, once the mappings are those of its time.
  virtual void Observe(const Record&) {}
  // The process has exited, or has called exec. Some of its records may still come.
  virtual void OnEnd() {}
  // Forgets what can be read again, and under more pressure also what cannot.
  virtual void ReleaseMemory(Pressure) {}

  // The program that it runs, for `service_name`. Empty while unknown.
  virtual std::string_view ProgramName() const { return {}; }
  // Whether that name may yet come.
  virtual bool IsStarting() const { return false; }
  // Null unless it can tell of threads yet. The result does not outlive this object.
  virtual std::unique_ptr<RuntimeThread> NewThread() { return nullptr; }

  // Asked before each walk. Null if it takes no part.
  virtual FrameUnwinder* unwinder() { return nullptr; }
  // Surrounds each walk, to prepare for it and to check it. `attempt` fills `frames`, and can be
  // repeated once they are cleared.
  virtual WalkEnd Walk(const Record&, std::vector<Frame>& /*frames*/, WalkAttempt attempt) {
    return attempt();
  }
  // For code in anonymous memory that no unwinder claims. The frame is valid until the next record.
  virtual std::optional<Frame> NameGeneratedCode(uint64_t /*address*/) { return std::nullopt; }
  // The part of a walk's frames that the sample is to show.
  virtual std::span<const Frame> ShownFrames(const Record&, std::span<const Frame> frames) const {
    return frames;
  }
  // Called for each sample, with its user stack, which may be null.
  virtual void Annotate(const Record&, const StackPtr& /*stack*/, SampleAnnotations&) {}
  // For a thread that is still in a wait to which Annotate() gave a lock. Reads it afresh.
  virtual LockOwner FindLockOwner(uint32_t /*inner_tid*/, const Stack&) { return {}; }

  // Sets uprobes and looks after them. Called with each record of a process that is profiled.
  virtual void Probe(const Record&) {}
  // Returns whether the probe is this runtime's. A hit that none claims is dropped.
  virtual bool OnProbeHit(const Record&) { return false; }
  // The process is no longer profiled.
  virtual void StopProbing() {}

  // Called as each batch ends. The process may have exited by then, so read what must not be lost
  // in Observe(). A level counts for as much of the batch as the process lived. Returns whether it
  // has reported, if only that there is nothing.
  virtual bool Report(RuntimeReport&) { return false; }
};

// One type of runtime in one session: what its processes share.
class RuntimeLoader {
 public:
  virtual ~RuntimeLoader() = default;

  // This must be cheap, since the process may never be sampled. `host` owns the result.
  virtual std::unique_ptr<Runtime> Load(RuntimeHost& host) = 0;
  virtual void OnSessionEnd() {}
};

}  // namespace everflame
