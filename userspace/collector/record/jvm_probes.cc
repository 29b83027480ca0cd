#include "userspace/collector/record/jvm_probes.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <bit>

#include "userspace/profile/names.h"

namespace everflame {
namespace {

using hotspot::ProbeEvent;

// What each probe sends back. The kernel program reads only the lowest byte.
struct ProbeCookie {
  uint8_t argument;
  ProbeEvent event;
  uint16_t unused;
  uint32_t image;
};

bool IsProbeHit(const RecordView& view) {
  return view->kind == RECORD_PAUSE_POINT || view->kind == RECORD_ALLOCATION;
}

}  // namespace

bool JvmProbes::OnRecord(const RecordView& view, const std::shared_ptr<ProcessImage>& image) {
  if (!options_.pauses && !options_.allocations) return true;
  if (const CodeRegion* library = image->TakeNewLibJvm()) Attach(view, image, *library);
  if (view->kind == RECORD_ON_CPU || view->kind == RECORD_WAIT) return true;
  const auto found = jvms_.find(image->id());
  if (found == jvms_.end()) return !IsProbeHit(view);
  Probed& probed = found->second;

  // A probe also fires in a vfork child, and after an exec until it is detached.
  const auto cookie = std::bit_cast<ProbeCookie>(view->probe.cookie);
  if (IsProbeHit(view) && cookie.image != static_cast<uint32_t>(image->id())) return false;
  if (view->kind == RECORD_PAUSE_POINT && image->jvm() != nullptr) {
    OnPausePoint(view, probed, *image->jvm());
  }
  CheckAttachment(probed);
  // The kernel ties the probes to the main thread.
  if (view->kind == RECORD_EXIT && view->who.tid == view->who.pid) {
    probed.attachment.reset();
    if (image->jvm() != nullptr) image->jvm()->pauses().set_observed(false);
  }
  return true;
}

void JvmProbes::Attach(const RecordView& view, const std::shared_ptr<ProcessImage>& image,
                       const CodeRegion& library) {
  saw_jvm_ = true;
  if (jvms_.contains(image->id()) || library.file == nullptr || !library.file->elf) return;
  const auto pid = static_cast<pid_t>(view->who.pid);
  if (uprobes_->attachments() >= options_.max_jvms) {
    waiting_.push_back(image);
    return Report("jvms_over_probe_limit",
                  fmt::format("the JVM with PID {} is not probed: {} others are already", pid,
                              options_.max_jvms));
  }
  const WatchedJvm* watched = image->watched_jvm();
  const bool is_new = static_cast<int64_t>(view->who.process_start_ns) > context_.start_ns;
  if (options_.allocations && is_new && watched != nullptr && !watched->is_starting()) {
    ++context_.discarded[kStartUpsNotProbed];
  }
  Probed probed{.image = image,
                .pid = pid,
                .libjvm = library.file->elf,
                .bias = library.bias,
                .points = PointsOf(library.file->elf)};
  if (std::vector<Uprobes::Site> sites = SitesFor(probed, image->id()); !sites.empty()) {
    probed.attachment = uprobes_->Attach({.pid = pid,
                                          .live_thread = static_cast<pid_t>(view->who.tid),
                                          .address = library.start,
                                          .file = image->OpenLibJvm(),
                                          .sites = std::move(sites)});
  }
  jvms_.emplace(image->id(), std::move(probed));
}

JvmProbes::Points JvmProbes::PointsOf(const std::shared_ptr<const ElfFile>& libjvm) const {
  for (const auto& [image, probed] : jvms_) {
    if (probed.libjvm == libjvm) return probed.points;
  }
  return std::make_shared<hotspot::ProbePoints>(hotspot::FindProbePoints(*libjvm));
}

std::vector<Uprobes::Site> JvmProbes::SitesFor(const Probed& probed, uint64_t image) {
  std::vector<Uprobes::Site> sites;
  const auto add = [&](const std::vector<hotspot::ProbePoint>& points) {
    for (const auto& [event, argument, file_offset] : points) {
      const ProbeCookie cookie{argument, event, 0, static_cast<uint32_t>(image)};
      sites.push_back({.file_offset = file_offset,
                       .cookie = std::bit_cast<uint64_t>(cookie),
                       .samples_allocation = event == ProbeEvent::kAllocation});
    }
  };
  if (options_.allocations) add(probed.points->allocations);
  if (options_.pauses) add(probed.points->pauses);
  if (options_.allocations && probed.points->allocations.empty()) {
    Report("jvms_without_allocation_probes",
           fmt::format("the allocations of the JVM with PID {} cannot be seen: its libjvm.so has "
                       "no symbols for HotSpot's TLAB slow paths; use a JDK that is not stripped",
                       probed.pid));
  }
  return sites;
}

void JvmProbes::CheckAttachment(Probed& probed) {
  if (!probed.attachment) return;
  const int error = probed.attachment->error;
  if (error == Uprobes::Attachment::kPending) return;
  if (error == Uprobes::Attachment::kPostponed) {
    if (std::exchange(probed.was_postponed, true)) return;
    return Report("jvms_probed_late",
                  fmt::format("the JVM with PID {} gets no uprobes for now: the memory map of a "
                              "process that shares its libjvm.so, or that is forking, is stuck, "
                              "and setting them would stall every fork",
                              probed.pid));
  }
  if (error == 0) {
    const std::shared_ptr<ProcessImage> image = probed.image.lock();
    hotspot::Jvm* jvm = image ? image->jvm() : nullptr;
    if (jvm != nullptr)
      jvm->pauses().set_observed(options_.pauses && !probed.points->pauses.empty());
    return;
  }
  probed.attachment.reset();
  if (error == ESRCH) return;  // It has exited.
  if (error == Uprobes::Attachment::kFileCanHang) {
    return Report("jvms_on_remote_file_systems",
                  fmt::format("the JVM with PID {} gets no uprobes, so single GC pauses and "
                              "allocations are not seen: its libjvm.so is on a file system that "
                              "can hang, such as FUSE or NFS, and would then stall every fork; "
                              "put the JDK on a local disk",
                              probed.pid));
  }
  Report("jvms_not_probed",
         fmt::format("cannot set uprobes in the JVM with PID {} ({}), so single GC pauses and "
                     "allocations are not seen; they need CONFIG_UPROBE_EVENTS, and before "
                     "Linux 6.10 also CAP_SYS_ADMIN; --no-jvm-probes does without them",
                     probed.pid, std::generic_category().message(error)));
}

void JvmProbes::OnPausePoint(const RecordView& view, const Probed& probed, hotspot::Jvm& jvm) {
  constexpr size_t kMaxNameBytes = 63;
  const auto cookie = std::bit_cast<ProbeCookie>(view->probe.cookie);
  hotspot::PauseLog& log = jvm.pauses();
  if (cookie.event == ProbeEvent::kSafepointBegin) log.Begin(view.time_ns());
  if (cookie.event == ProbeEvent::kSafepointEnd) log.End(view.time_ns());
  if (cookie.event == ProbeEvent::kOperationObject) {
    const uint64_t vtable = view->probe.subject - probed.bias;
    log.Operate(view.time_ns(), std::ranges::count(probed.points->collection_vtables, vtable) != 0);
  }
  if (cookie.event == ProbeEvent::kOperationName) {
    // The name is a literal, so the file has it even after the JVM has exited.
    const uint64_t address = view.UserRegisters().Get(cookie.argument).value_or(0) - probed.bias;
    std::array<char, kMaxNameBytes + 1> name{};
    probed.libjvm->ReadAtAddress(address, {reinterpret_cast<uint8_t*>(name.data()), kMaxNameBytes});
    log.Operate(view.time_ns(), hotspot::IsCollection(name.data()));
  }
}

std::shared_ptr<const std::string> JvmProbes::AllocatedClass(const RecordView& view,
                                                             ProcessImage& image) {
  const auto found = jvms_.find(image.id());
  hotspot::Jvm* jvm = image.jvm();
  std::shared_ptr<const std::string> name;
  if (found != jvms_.end() && jvm != nullptr) {
    name = found->second.classes.Find(jvm->vm(), view->probe.subject, context_.batch);
  }
  if (!name) ++context_.discarded["allocated_classes_not_readable"];
  return name;
}

void JvmProbes::EndPeriod(bool is_last) {
  for (const auto& waiting : std::exchange(waiting_, {})) {
    if (const std::shared_ptr<ProcessImage> image = waiting.lock()) image->PutBackLibJvm();
  }
  absl::erase_if(jvms_, [](const auto& item) { return item.second.image.expired(); });
  if (!is_last) return;
  jvms_.clear();  // Detaching goes on while the profile is named.
  if (options_.allocations && !saw_jvm_) {
    spdlog::warn("-e alloc records the allocations of HotSpot JVMs, and no target was one");
  }
}

void JvmProbes::Report(std::string_view counter, const std::string& message) {
  if (context_.discarded[counter]++ == 0) spdlog::warn("{}", message);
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

}  // namespace everflame
