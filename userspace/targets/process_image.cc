#include "userspace/targets/process_image.h"

#include <algorithm>
#include <cstring>

#include "userspace/base/text.h"
#include "userspace/metadata/systemd_unit.h"
#include "userspace/process/cgroup.h"
#include "userspace/process/mapped_file.h"
#include "userspace/unwind/walker.h"

namespace everflame {
namespace {

MappedCode DescribeEntry(const CodeMap::Entry& entry) {
  // The kernel's own pages are [vdso] and [vsyscall].
  return {.start = entry.start,
          .path = *entry.path,
          .may_be_generated =
              entry.has_file() ? IsSharedMemory(*entry.path) : !entry.path->starts_with("[v"),
          .region = entry.binding ? &entry.binding->region : nullptr};
}

WalkEnd WalkWithin(std::span<Runtime* const> runtimes, const Record& record,
                   std::vector<Frame>& frames, Runtime::WalkAttempt attempt) {
  if (runtimes.empty()) return attempt();
  return runtimes[0]->Walk(
      record, frames, [&] { return WalkWithin(runtimes.subspan(1), record, frames, attempt); });
}

// The maps give a jailed process's paths from outside its jail, and mapping events from inside.
void RemoveJail(const std::string& jail, Mapping& mapping) {
  if (mapping.path.starts_with(jail) && mapping.path[jail.size()] == '/') {
    mapping.path.erase(0, jail.size());
  }
  for (Mapping& origin : mapping.origins) RemoveJail(jail, origin);
}

}  // namespace

ProcessImage::ProcessImage(uint64_t id, pid_t pid, ImageContext& context)
    : id_(id), pid_(pid), context_(context), memory_(pid) {
  latest_.tid = pid;
}

void ProcessImage::InheritAtFork(ProcessImage& parent) {
  parent.LoadSurroundings();
  InheritAtExec(parent);
  code_ = parent.code_;
  runtimes_.InheritFrom(parent.runtimes_);
}

void ProcessImage::InheritAtExec(const ProcessImage& previous) {
  root_ = previous.root_;
  service_ = previous.service_;
  claim_ = previous.claim_;
}

// Reading is put off until somebody needs the answer. If the process is gone by then, what it
// inherited stands.
void ProcessImage::LoadSurroundings() {
  if (std::exchange(surroundings_loaded_, true) || is_kernel_thread_ || has_ended_) return;
  const auto thread = static_cast<pid_t>(latest_.tid);
  const absl::StatusOr<std::string> cgroup =
      context_.binaries.descriptors()->Opening([&] { return ReadCgroups(thread); });
  // A zombie has no root, and may have left its cgroup.
  absl::StatusOr<BinaryCache::Root> root = context_.binaries.OpenRoot(thread);
  if (absl::IsResourceExhausted(cgroup.status()) || absl::IsResourceExhausted(root.status())) {
    surroundings_loaded_ = false;
    return;
  }
  if (cgroup.ok()) TakeCgroups(*cgroup, root.ok() || !root_.root);
  if (root.ok()) root_ = *std::move(root);
}

void ProcessImage::End() {
  if (!std::exchange(has_ended_, true)) {
    for (Runtime* runtime : runtimes()) runtime->OnEnd();
  }
  code_.ReleaseFiles();
  root_.member = nullptr;
}

void ProcessImage::TakeCgroups(std::string_view memberships, bool is_alive) {
  PodClaim claim = ClaimOfCgroups(memberships);
  if ((!is_alive && claim.empty()) || (claim_is_from_record_ && claim.pod_uid.empty())) return;
  service_ = SystemdServiceOf(PickCgroupPath(memberships));
  claim_ = std::move(claim);
  labels_.reset();
}

// A probe's command, and the runtime's helpers that start it, can be gone before /proc is read.
void ProcessImage::TakeCgroupsOf(const Record& record) {
  if (claim_is_from_record_ && !claim_.container_id.empty()) return;
  for (const std::string& path : record.CgroupPaths()) {
    PodClaim claim = ClaimOfCgroupPath(path);
    claim.is_below_root = false;  // Only /proc can tell.
    if (claim.pod_uid.empty()) continue;
    claim_is_from_record_ = true;
    if (claim.pod_uid == claim_.pod_uid && claim.container_id == claim_.container_id) return;
    claim_ = std::move(claim);
    service_.clear();  // That of the runtime, which started the process.
    labels_.reset();
    return;
  }
}

// Moves come early in a process's life, so the checks thin out as it ages.
void ProcessImage::NoticeCgroupMove(int64_t now_ns) {
  if (now_ns < next_cgroup_check_ns_ || is_kernel_thread_ || !claim_.container_id.empty()) return;
  const int64_t age_ns = now_ns - static_cast<int64_t>(latest_.process_start_ns);
  next_cgroup_check_ns_ = now_ns + std::clamp(age_ns, 10 * kMillisecond, 60 * kSecond);
  if (!surroundings_loaded_) return;
  const absl::StatusOr<std::string> cgroups = ReadCgroups(static_cast<pid_t>(latest_.tid));
  if (cgroups.ok()) TakeCgroups(*cgroups, /*is_alive=*/false);
}

void ProcessImage::OnMappingsChanged() {
  has_opened_all_ = false;
  labels_.reset();
  for (Runtime* runtime : runtimes()) runtime->OnMappingsChanged();
}

void ProcessImage::OfferAllMappings() {
  for (const CodeMap::Entry& entry : code_.entries()) runtimes_.Offer(DescribeEntry(entry));
}

void ProcessImage::AddMapping(Mapping mapping) {
  const uint64_t start = mapping.start;
  const size_t bytes_before = code_.OwnBytes();
  if (!code_.Add(std::move(mapping), context_.binaries))
    ++context_.session.discarded["mappings_over_limit"];
  context_.new_mapping_bytes += std::max(code_.OwnBytes(), bytes_before) - bytes_before;
  if (const CodeMap::Entry* entry = code_.Find(start)) runtimes_.Offer(DescribeEntry(*entry));
  OnMappingsChanged();
}

void ProcessImage::ReplaceMappings(std::vector<Mapping> mappings) {
  LoadSurroundings();
  if (root_.root && !root_.root->jail().empty()) {
    for (Mapping& mapping : mappings) RemoveJail(root_.root->jail(), mapping);
  }
  context_.session.discarded["mappings_over_limit"] +=
      code_.Replace(std::move(mappings), context_.binaries);
  OfferAllMappings();
  OnMappingsChanged();
}

void ProcessImage::OpenMappedFiles() {
  for (const CodeMap::Entry& entry : code_.entries()) FindRegion(entry.start);
}

void ProcessImage::OpenFilesAtRisk() {
  ProcessRoot* root = root_.root.get();
  if (has_ended_ || has_opened_all_ || root == nullptr || !surroundings_loaded_) return;
  has_opened_all_ = !context_.binaries.IsOwnRoot(root) && !root->IsKeptOpen();
  // Opening all that old processes have mapped would make our own start slow.
  const bool is_new = static_cast<int64_t>(latest_.process_start_ns) > context_.session.start_ns;
  // These mappings are newer than the last record.
  const int64_t record_ns = std::exchange(sample_ns_, MonotonicNs());
  for (const CodeMap::Entry& entry : code_.entries()) {
    if (entry.binding || !entry.has_file()) continue;
    if (has_opened_all_ || (is_new && root->IsOnOtherMount(entry.device))) FindRegion(entry.start);
  }
  sample_ns_ = record_ns;
}

// A program lies below its libraries.
void ProcessImage::OpenProgramFile() {
  const auto program = std::ranges::find_if(code_.entries(), &CodeMap::Entry::has_file);
  if (program != code_.entries().end()) FindRegion(program->start);
}

void ProcessImage::RetryFailedFiles() {
  if (has_ended_ || !code_.UnbindFailed()) return;
  for (Runtime* runtime : runtimes()) runtime->OnMappingsChanged();
}

void ProcessImage::ReleaseCaches(Pressure pressure) {
  file_retries_.Refill();
  for (Runtime* runtime : runtimes()) runtime->ReleaseMemory(pressure);
}

void ProcessImage::Observe(const Record& record) {
  if (std::memcmp(latest_.process_name, record.who.process_name, NAME_BYTES) != 0) labels_.reset();
  latest_ = record.who;
  memory_.SetLiveThread(static_cast<pid_t>(latest_.tid));
  if (record.has_cgroups) TakeCgroupsOf(record);

  sample_ns_ = record.time_ns;
  first_seen_ns_ = std::min(first_seen_ns_, sample_ns_);
  if (record.Has(FLAG_LAST_THREAD)) exited_ns_ = sample_ns_;
  is_kernel_thread_ = record.Has(FLAG_KERNEL_THREAD) && code_.entries().empty();
  if (file_retries_.TryTake(sample_ns_)) RetryFailedFiles();
}

int64_t ProcessImage::LivedNs(int64_t from_ns, int64_t to_ns) const {
  const int64_t end_ns = std::min(to_ns, exited_ns_);
  return end_ns - std::min(end_ns, std::max(from_ns, first_seen_ns_));
}

bool ProcessImage::IsStarting() const {
  return !has_ended_ && std::ranges::any_of(runtimes(), &Runtime::IsStarting);
}

// The kernel keeps 15 bytes of a program's name; a mapped file may have the rest.
std::string ProcessImage::FullName() {
  const std::string_view name(latest_.process_name, strnlen(latest_.process_name, NAME_BYTES));
  if (name.size() < NAME_BYTES - 1) return std::string(name);
  for (const CodeMap::Entry& entry : code_.entries()) {
    const std::string_view file = BaseName(*entry.path);
    if (file.starts_with(name)) return std::string(file);
  }
  return std::string(name);
}

SharedProcessLabels ProcessImage::Labels() {
  const std::string_view program = runtimes_.ProgramName();
  if (std::exchange(labels_have_program_name_, !program.empty()) == program.empty())
    labels_.reset();
  if (labels_ && (surroundings_loaded_ || has_ended_)) return labels_;
  LoadSurroundings();
  OfferAllMappings();  // A parent and its child share them, and either may have opened their files.
  ProcessLabels labels{.pid = pid_, .name = FullName(), .service = service_, .claim = claim_};
  if (is_kernel_thread_) labels.runtime = "kernel";
  runtimes_.Describe(labels);
  if (labels.service.empty()) labels.service = program;
  if (labels.service.empty()) labels.service = is_kernel_thread_ ? "kernel" : labels.name;
  return labels_ = std::make_shared<const ProcessLabels>(std::move(labels));
}

std::shared_ptr<ProcessRoot> ProcessImage::root() {
  LoadSurroundings();
  return root_.root;
}

std::optional<uint64_t> ProcessImage::FindMapping(
    absl::FunctionRef<bool(const MappedCode&)> matches) {
  for (const CodeMap::Entry& entry : code_.entries()) {
    if (matches(DescribeEntry(entry))) return entry.start;
  }
  return std::nullopt;
}

const CodeRegion* ProcessImage::FindRegion(uint64_t address) {
  CodeMap::Entry* entry = code_.Find(address);
  if (entry == nullptr) return nullptr;
  if (entry->binding) return &entry->binding->region;
  LoadSurroundings();
  labels_.reset();
  const int64_t unix_offset_ns = UnixNs() - MonotonicNs();
  const CodeRegion& region = code_.Bind(
      *entry,
      {.binaries = context_.binaries,
       .mapper = {.thread = static_cast<pid_t>(latest_.tid),
                  .root = root_.root,
                  .unix_ns = sample_ns_ + unix_offset_ns},
       .memory = memory_,
       .process_start_unix_ns = static_cast<int64_t>(latest_.process_start_ns) + unix_offset_ns});
  runtimes_.Offer(DescribeEntry(*entry));
  return &region;
}

Descriptor ProcessImage::OpenInode(uint64_t address) {
  const CodeMap::Entry* entry = code_.Find(address);
  if (entry == nullptr) return {};
  const RootDirectory* directory = root() ? &root_.root->directory() : nullptr;
  const auto open = [&] {
    return OpenMappedFile(static_cast<pid_t>(latest_.tid), entry->ToMapping(), directory);
  };
  return context_.binaries.descriptors()->Opening(open).value_or(Descriptor());
}

WalkEnd ProcessImage::Walk(const Record& record, const StackCopy& stack, size_t max_depth,
                           std::vector<Frame>& frames) {
  frames.clear();
  unwinders_.clear();
  const ProcessRuntimes::List all = runtimes();
  for (Runtime* runtime : all) {
    if (FrameUnwinder* unwinder = runtime->unwinder()) unwinders_.push_back(unwinder);
  }
  return WalkWithin(all, record, frames,
                    [&] { return WalkStack(record.registers, stack, *this, max_depth, frames); });
}

// The leaf is libc's syscall(). Older releases call it through a wrapper.
bool ProcessImage::WaitsInRustLock(const Stack& stack) {
  for (size_t depth = 1; depth < std::min<size_t>(stack.frames.size(), 3); ++depth) {
    const Frame& frame = stack.frames[depth];
    const auto entry = std::ranges::find_if(code_.entries(), [&](const CodeMap::Entry& each) {
      return each.binding && each.binding->region.file == frame.code;
    });
    UnwindTable* table = entry != code_.entries().end() ? entry->binding->region.table : nullptr;
    const WaiterKind kind =
        table != nullptr ? table->KindOfWaiterAt(frame.position) : WaiterKind::kOther;
    if (kind != WaiterKind::kWrapper) return kind == WaiterKind::kRustLock;
  }
  return false;
}

// Only code is among our mappings. A file's data follows it.
Variable ProcessImage::FindVariable(uint64_t address) {
  const CodeMap::Entry* entry = code_.FindBelow(address);
  const CodeRegion* region =
      entry != nullptr && entry->has_file() ? FindRegion(entry->start) : nullptr;
  if (region == nullptr || region->file == nullptr || !region->file->elf) return {};
  const uint64_t elf_address = address - region->bias;
  for (const Elf64_Phdr& segment : region->file->elf->segments()) {
    if (segment.p_type == PT_LOAD && (segment.p_flags & PF_W) != 0 &&
        elf_address - segment.p_vaddr < segment.p_memsz) {
      return {region->file->shared_from_this(), elf_address};
    }
  }
  return {};
}

Frame ProcessImage::NameGeneratedCode(uint64_t address) {
  for (Runtime* runtime : runtimes()) {
    if (const std::optional<Frame> frame = runtime->NameGeneratedCode(address)) return *frame;
  }
  return {.code = context_.unnamed_code.get(), .position = address};
}

size_t ProcessImage::ReadCode(uint64_t address, std::span<uint8_t> out) {
  return memory_.ReadSome(address, out);
}

}  // namespace everflame
