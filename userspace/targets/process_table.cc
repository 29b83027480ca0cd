#include "userspace/targets/process_table.h"

#include "userspace/base/clock.h"

namespace everflame {
namespace {

constexpr int64_t kLoadsLibrariesForNs = 10 * kSecond;

}  // namespace

ProcessTable::Entry& ProcessTable::Replace(pid_t pid) {
  Entry& entry = processes_[pid];
  if (entry.image) ended_.push_back(entry.image);
  return entry = {.image = std::make_shared<ProcessImage>(++last_image_id_, pid, context_),
                  .last_seen_ns = MonotonicNs()};
}

void ProcessTable::Expect(pid_t pid) { Replace(pid).image->ReplaceMappings({}); }

void ProcessTable::OnMappingEvent(const MappingEvent& event) {
  using Kind = MappingEvent::Kind;
  if (event.kind == Kind::kCpuUnwatched) {
    has_unwatched_cpus_ = true;
    return;
  }
  if (event.kind == Kind::kLost || event.kind == Kind::kCpuAdded) {
    if (event.kind == Kind::kLost) ++context_.session.discarded["mapping_event_overflows"];
    for (auto& [pid, entry] : processes_) {
      entry.needs_proc = true;
      const auto start_ns = static_cast<int64_t>(entry.key.value_or(ImageKey()).first);
      if (start_ns > event.time_ns - kLoadsLibrariesForNs) may_lack_mappings_.insert(pid);
    }
    return;
  }
  // The kernel reports on every process; those that are no targets end here.
  const auto found = processes_.find(event.pid);
  if (found == processes_.end()) return;
  const std::shared_ptr<ProcessImage> image = found->second.image;
  if (event.kind == Kind::kExec) {
    Replace(event.pid).image->InheritAtExec(*image);
  } else {
    image->AddMapping(event.mapping);
    if (event.mapping.has_file()) have_new_files_.insert(event.pid);
  }
}

ProcessTable::Entry& ProcessTable::AddChild(const Record& record) {
  const auto found = processes_.find(record.parent_pid);
  const Entry parent = found == processes_.end() ? Entry{.needs_proc = true} : found->second;
  Entry& child = Replace(static_cast<pid_t>(record.who.pid));
  child.needs_proc = parent.needs_proc;
  child.code_pages = parent.code_pages;
  if (parent.image) child.image->InheritAtFork(*parent.image);
  return child;
}

void ProcessTable::ReadProc(Entry& entry, pid_t pid, pid_t thread) {
  auto mappings =
      context_.binaries.descriptors()->Opening([&] { return ReadExecutableMappings(thread); });
  if (!mappings.ok() || mappings->empty()) {
    if (absl::IsPermissionDenied(mappings.status())) {
      entry.needs_proc = false;
      entry.read_proc_at_ns = MonotonicNs();
      ++context_.session.discarded["processes_not_readable"];
    }
    return;  // Another of its threads may still be alive.
  }
  entry.needs_proc = false;
  entry.read_proc_at_ns = MonotonicNs();
  ++entry.proc_reads;
  if (context_.session.kernel.HasPendingExec(pid)) return;  // /proc shows a later program.
  entry.image->ReplaceMappings(*std::move(mappings));
  have_new_files_.insert(pid);
}

// Their next record may be of a long wait, right before they exit and /proc forgets them.
void ProcessTable::MakeUpForLostEvents() {
  absl::erase_if(may_lack_mappings_, [&](pid_t pid) {
    const auto found = processes_.find(pid);
    if (found == processes_.end()) return true;
    Entry& entry = found->second;
    if (!entry.needs_proc || entry.image->has_ended()) return true;
    if (MonotonicNs() < entry.read_proc_at_ns + kSecond) return false;
    ReadProc(entry, pid, pid);
    return true;
  });
}

const std::shared_ptr<ProcessImage>& ProcessTable::ImageFor(const Record& record) {
  const auto pid = static_cast<pid_t>(record.who.pid);
  const ImageKey key(record.who.process_start_ns, record.who.exec_count);
  const auto found = processes_.find(pid);
  Entry* entry = found == processes_.end() ? nullptr : &found->second;
  if (record.kind == RECORD_FORK) {
    entry = &AddChild(record);
  } else if (entry == nullptr || entry->key.value_or(key) != key) {
    entry = &Replace(pid);
    entry->needs_proc = true;
  }
  // Inside exec, the kernel may still count the old program.
  if (!record.Has(FLAG_EXITING)) entry->key = key;
  entry->last_seen_ns = record.time_ns;
  entry->image->Observe(record);
  if (record.Has(FLAG_LAST_THREAD)) ended_.push_back(entry->image);

  // Some changes, such as mremap, send no event.
  if (record.Has(FLAG_USER_STACK) && !entry->image->IsMapped(record.registers.pc()) &&
      entry->last_seen_ns > entry->read_proc_at_ns + 5 * kSecond) {
    entry->needs_proc = true;
  }
  if (has_unwatched_cpus_ && record.who.code_pages != 0 &&
      std::exchange(entry->code_pages, record.who.code_pages) != record.who.code_pages) {
    entry->needs_proc = true;
  }
  // Anybody can cause these reads again and again, but a program that starts needs several.
  constexpr int kPromptProcReads = 16;
  const int64_t rest_ns = entry->proc_reads < kPromptProcReads && has_unwatched_cpus_ ? 0 : kSecond;
  const bool read_lately = entry->last_seen_ns < entry->read_proc_at_ns + rest_ns;
  if (entry->needs_proc && !read_lately && !record.Has(FLAG_KERNEL_THREAD) &&
      !record.Has(FLAG_EXITING)) {
    ReadProc(*entry, pid, static_cast<pid_t>(record.who.tid));
  }
  for (Runtime* runtime : entry->image->runtimes()) runtime->Observe(record);
  return entry->image;
}

ProcessImage* ProcessTable::Find(pid_t pid, uint64_t image) const {
  const auto found = processes_.find(pid);
  return found != processes_.end() && found->second.image->id() == image ? found->second.image.get()
                                                                         : nullptr;
}

void ProcessTable::ForEach(absl::FunctionRef<void(ProcessImage&)> visit) const {
  for (const auto& [pid, entry] : processes_) visit(*entry.image);
}

void ProcessTable::ReleaseCaches(Pressure pressure) {
  for (auto& [pid, entry] : processes_) entry.image->ReleaseCaches(pressure);
  context_.binaries.ReleaseMemory();
}

void ProcessTable::EndDrain() {
  for (const std::shared_ptr<ProcessImage>& image : std::exchange(ended_, {})) image->End();
  MakeUpForLostEvents();
  context_.binaries.EndDrain();
  const uint64_t closed_roots = context_.binaries.closed_roots();
  if (std::exchange(closed_roots_, closed_roots) != closed_roots) {
    for (auto& [pid, entry] : processes_) entry.image->OpenFilesAtRisk();
  }
  for (const pid_t pid : std::exchange(have_new_files_, {})) {
    const auto found = processes_.find(pid);
    if (found != processes_.end()) found->second.image->OpenFilesAtRisk();
  }
  // That ends the batch soon, so the agent must not go to sleep for long.
  if (context_.binaries.keeps_mount_busy()) context_.session.urgency.code_is_short_lived = true;
}

void ProcessTable::ForgetUnseenSince(int64_t time_ns) {
  absl::erase_if(processes_, [&](const auto& item) {
    if (item.second.last_seen_ns >= time_ns) return false;
    ended_.push_back(item.second.image);  // Its exit may have been lost.
    return true;
  });
  EndDrain();
}

}  // namespace everflame
