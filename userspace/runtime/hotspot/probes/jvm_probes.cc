#include "userspace/runtime/hotspot/probes/jvm_probes.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <bit>

#include "userspace/profile/names.h"

namespace everflame::hotspot {
namespace {

// What each probe sends back. The kernel program reads only the lowest byte.
struct ProbeCookie {
  uint8_t argument;
  ProbeEvent event;
  uint16_t unused;
  uint32_t image;
};

// Counts each time, and warns the first. The counter keeps its name, which must be a literal.
void CountAndWarn(RuntimeContext& context, std::string_view counter, const std::string& message) {
  if (context.discarded[counter]++ == 0) spdlog::warn("{}", message);
}

std::shared_ptr<const ProbedLibrary> FindLibrary(const std::shared_ptr<const ElfFile>& file,
                                                 ProbedLibraries& libraries) {
  std::erase_if(libraries, [](const auto& library) { return library.expired(); });
  for (const auto& known : libraries) {
    if (auto library = known.lock(); library->file == file) return library;
  }
  auto library = std::make_shared<const ProbedLibrary>(ProbedLibrary{file, FindProbePoints(*file)});
  libraries.push_back(library);
  return library;
}

}  // namespace

std::unique_ptr<JvmProbes> JvmProbes::Attach(RuntimeHost& host, const CodeRegion& libjvm,
                                             RuntimeContext& context, ProbedLibraries& libraries) {
  const thread_identity& who = host.latest();
  if (const size_t limit = context.options.max_probed_processes;
      context.kernel.CountUprobeAttachments() >= limit) {
    CountAndWarn(
        context, "jvms_over_probe_limit",
        fmt::format("the JVM with PID {} is not probed: {} others are already", who.pid, limit));
    return nullptr;
  }
  std::unique_ptr<JvmProbes> probes(
      new JvmProbes(host, context, FindLibrary(libjvm.file->elf, libraries), libjvm.bias));
  if (std::vector<Uprobes::Site> sites = probes->Sites(); !sites.empty()) {
    probes->attachment_ = context.kernel.AttachUprobes({.pid = probes->pid_,
                                                        .live_thread = static_cast<pid_t>(who.tid),
                                                        .address = libjvm.start,
                                                        .file = host.OpenInode(libjvm.start),
                                                        .sites = std::move(sites)});
  }
  return probes;
}

void JvmProbes::Check(const Record& record, Jvm* jvm) {
  CheckAttachment(jvm);
  // The kernel ties the probes to the main thread.
  if (record.kind == RECORD_EXIT && record.who.tid == record.who.pid) {
    attachment_.reset();
    if (jvm != nullptr) jvm->pauses().set_observed(false);
  }
}

bool JvmProbes::OnHit(const Record& record, Jvm* jvm) {
  // A probe also fires in a vfork child, and after an exec until it is detached.
  if (std::bit_cast<ProbeCookie>(record.probe.cookie).image != image_) return false;
  if (record.kind == RECORD_PAUSE_POINT && jvm != nullptr) OnPausePoint(record, jvm->pauses());
  return true;
}

std::vector<Uprobes::Site> JvmProbes::Sites() {
  std::vector<Uprobes::Site> sites;
  const auto add = [&](const std::vector<ProbePoint>& points) {
    for (const auto& [event, argument, file_offset] : points) {
      const ProbeCookie cookie{argument, event, 0, image_};
      sites.push_back({.file_offset = file_offset,
                       .cookie = std::bit_cast<uint64_t>(cookie),
                       .samples_allocation = event == ProbeEvent::kAllocation});
    }
  };
  if (context_.options.sample_allocations) add(library_->points.allocations);
  if (context_.options.probe_pauses) add(library_->points.pauses);
  if (context_.options.sample_allocations && library_->points.allocations.empty()) {
    CountAndWarn(
        context_, "jvms_without_allocation_probes",
        fmt::format("the allocations of the JVM with PID {} cannot be seen: its libjvm.so has "
                    "no symbols for HotSpot's TLAB slow paths; use a JDK that is not stripped",
                    pid_));
  }
  return sites;
}

void JvmProbes::CheckAttachment(Jvm* jvm) {
  if (!attachment_) return;
  const int error = attachment_->error;
  if (error == Uprobes::Attachment::kPending) return;
  if (error == Uprobes::Attachment::kPostponed) {
    if (std::exchange(was_postponed_, true)) return;
    return CountAndWarn(
        context_, "jvms_probed_late",
        fmt::format("the JVM with PID {} gets no uprobes for now: the memory map of a "
                    "process that shares its libjvm.so, or that is forking, is stuck, "
                    "and setting them would stall every fork",
                    pid_));
  }
  if (error == 0) {
    if (jvm != nullptr)
      jvm->pauses().set_observed(context_.options.probe_pauses && !library_->points.pauses.empty());
    return;
  }
  attachment_.reset();
  if (error == ESRCH) return;  // It has exited.
  if (error == Uprobes::Attachment::kFileCanHang) {
    return CountAndWarn(
        context_, "jvms_on_remote_file_systems",
        fmt::format("the JVM with PID {} gets no uprobes, so single GC pauses and "
                    "allocations are not seen: its libjvm.so is on a file system that "
                    "can hang, such as FUSE or NFS, and would then stall every fork; "
                    "put the JDK on a local disk",
                    pid_));
  }
  CountAndWarn(
      context_, "jvms_not_probed",
      fmt::format("cannot set uprobes in the JVM with PID {} ({}), so single GC pauses and "
                  "allocations are not seen; they need CONFIG_UPROBE_EVENTS, and before "
                  "Linux 6.10 also CAP_SYS_ADMIN; --no-jvm-probes does without them",
                  pid_, std::generic_category().message(error)));
}

void JvmProbes::OnPausePoint(const Record& record, PauseLog& log) const {
  constexpr size_t kMaxNameBytes = 63;
  const auto cookie = std::bit_cast<ProbeCookie>(record.probe.cookie);
  if (cookie.event == ProbeEvent::kSafepointBegin) log.Begin(record.time_ns);
  if (cookie.event == ProbeEvent::kSafepointEnd) log.End(record.time_ns);
  if (cookie.event == ProbeEvent::kOperationObject) {
    const uint64_t vtable = record.probe.subject - bias_;
    log.Operate(record.time_ns,
                std::ranges::count(library_->points.collection_vtables, vtable) != 0);
  }
  if (cookie.event == ProbeEvent::kOperationName) {
    // The name is a literal, so the file has it even after the JVM has exited.
    const uint64_t address = record.registers.Get(cookie.argument).value_or(0) - bias_;
    std::array<char, kMaxNameBytes + 1> name{};
    library_->file->ReadAtAddress(address,
                                  {reinterpret_cast<uint8_t*>(name.data()), kMaxNameBytes});
    log.Operate(record.time_ns, IsCollection(name.data()));
  }
}

std::shared_ptr<const std::string> JvmProbes::AllocatedClass(const Record& record, Jvm* jvm) {
  std::shared_ptr<const std::string> name;
  if (jvm != nullptr) name = classes_.Find(jvm->vm(), record.probe.subject, context_.drain);
  if (!name) ++context_.discarded["allocated_classes_not_readable"];
  return name;
}

std::span<const Frame> WithoutAllocatorFrames(std::span<const Frame> frames) {
  const auto java = std::ranges::find_if(frames, [](const Frame& frame) {
    if (frame.code->kind() != Code::Kind::kNamed)
      return frame.code->kind() == Code::Kind::kGenerated;
    return static_cast<const NamedCode*>(frame.code)->mapping !=
           std::string_view(names::kJavaStubMapping);
  });
  return java == frames.end() ? frames : frames.subspan(java - frames.begin());
}

}  // namespace everflame::hotspot
