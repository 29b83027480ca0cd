#include "userspace/targets/process_image.h"

#include <algorithm>
#include <cstring>

#include "userspace/base/text.h"
#include "userspace/metadata/systemd_unit.h"
#include "userspace/process/cgroup.h"
#include "userspace/process/mapped_file.h"
#include "userspace/profile/names.h"
#include "userspace/unwind/walker.h"

namespace everflame {
namespace {

constexpr int64_t kRetryFilesAfterNs = kSecond / 2;

bool IsLibJvm(const CodeMap::Entry& entry) { return entry.path->ends_with("/libjvm.so"); }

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
  if (generated_ && !has_ended_) generated_->Finish();
  has_ended_ = true;
  code_.ReleaseFiles();
  root_.member = nullptr;
}

void ProcessImage::TakeCgroups(std::string_view memberships, bool is_alive) {
  PodClaim claim = ClaimOfCgroups(memberships);
  if (!is_alive && claim.empty()) return;
  service_ = SystemdServiceOf(PickCgroupPath(memberships));
  claim_ = std::move(claim);
  labels_.reset();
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

void ProcessImage::AddMapping(Mapping mapping) {
  if (mapping.path.ends_with("/libjvm.so")) may_have_new_libjvm_ = true;
  may_be_new_jvm_ = true;
  has_opened_all_ = false;
  labels_.reset();
  const size_t bytes_before = code_.OwnBytes();
  if (!code_.Add(std::move(mapping), context_.binaries))
    ++context_.discarded["mappings_over_limit"];
  context_.new_mapping_bytes += std::max(code_.OwnBytes(), bytes_before) - bytes_before;
}

void ProcessImage::ReplaceMappings(std::vector<Mapping> mappings) {
  may_have_new_libjvm_ = true;
  may_be_new_jvm_ = true;
  has_opened_all_ = false;
  labels_.reset();
  LoadSurroundings();
  if (root_.root && !root_.root->jail().empty()) {
    for (Mapping& mapping : mappings) RemoveJail(root_.root->jail(), mapping);
  }
  context_.discarded["mappings_over_limit"] +=
      code_.Replace(std::move(mappings), context_.binaries);
}

void ProcessImage::OpenMappedFiles() {
  for (const CodeMap::Entry& entry : code_.entries()) FindRegion(entry.start);
}

void ProcessImage::OpenFilesAtRisk() {
  ProcessRoot* root = root_.root.get();
  if (has_ended_ || has_opened_all_ || root == nullptr || !surroundings_loaded_) return;
  has_opened_all_ = !context_.binaries.IsOwnRoot(root) && !root->IsKeptOpen();
  // Opening all that old processes have mapped would make our own start slow.
  const bool is_new = static_cast<int64_t>(latest_.process_start_ns) > context_.start_ns;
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
  next_retry_ns_ = sample_ns_ + kRetryFilesAfterNs;
  if (has_ended_ || !code_.UnbindFailed()) return;
  may_be_new_jvm_ = true;
  may_have_new_libjvm_ = true;
}

void ProcessImage::ReleaseCaches(Pressure pressure) {
  next_retry_ns_ = 0;
  may_be_new_jvm_ = true;
  if (watched_) watched_->ReleaseMemory();
  if (generated_ && pressure >= Pressure::kRate) generated_->Shrink();
}

void ProcessImage::Observe(const record& record) {
  if (std::memcmp(latest_.process_name, record.who.process_name, NAME_BYTES) != 0) labels_.reset();
  latest_ = record.who;
  memory_.SetLiveThread(static_cast<pid_t>(latest_.tid));

  sample_ns_ = static_cast<int64_t>(record.time_ns);
  is_kernel_thread_ = (record.flags & FLAG_KERNEL_THREAD) != 0 && code_.entries().empty();
  if (generated_) generated_->ReleaseFrames();
  if (sample_ns_ >= next_retry_ns_) RetryFailedFiles();
}

void ProcessImage::PollJvm() {
  if (jvm() == nullptr) return;
  watched_->jvm().vm().memory = memory_;
  if (watched_->main_name().empty()) labels_.reset();
  watched_->PollIfDue(sample_ns_);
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

std::string_view ProcessImage::RuntimeName() {
  if (is_kernel_thread_) return "kernel";
  std::string_view runtime = "native";
  for (const CodeMap::Entry& entry : code_.entries()) {
    if (IsLibJvm(entry)) return "jvm";
    const UnwindTable* table = entry.binding ? entry.binding->region.table : nullptr;
    if (table != nullptr && table->is_go()) runtime = "go";
  }
  return runtime;
}

std::shared_ptr<const ProcessLabels> ProcessImage::Labels() {
  if (labels_ && (surroundings_loaded_ || has_ended_)) return labels_;
  LoadSurroundings();
  const std::string name = FullName();

  std::string fallback = is_kernel_thread_ ? "kernel" : name;
  if (watched_ && !watched_->main_name().empty()) fallback = watched_->main_name();
  return labels_ = std::make_shared<const ProcessLabels>(
             ProcessLabels{.pid = pid_,
                           .name = name,
                           .service = service_.empty() ? fallback : service_,
                           .runtime = RuntimeName(),
                           .claim = claim_});
}

const CodeRegion* ProcessImage::FindRegion(uint64_t address) {
  CodeMap::Entry* entry = code_.Find(address);
  if (entry == nullptr) return nullptr;
  if (entry->binding) return &entry->binding->region;
  LoadSurroundings();
  labels_.reset();
  const int64_t unix_offset_ns = UnixNs() - MonotonicNs();
  return &code_.Bind(*entry, {.binaries = context_.binaries,
                              .mapper = {.thread = static_cast<pid_t>(latest_.tid),
                                         .root = root_.root,
                                         .unix_ns = sample_ns_ + unix_offset_ns},
                              .memory = memory_,
                              .process_start_unix_ns =
                                  static_cast<int64_t>(latest_.process_start_ns) + unix_offset_ns});
}

hotspot::Jvm* ProcessImage::jvm() {
  if (!watched_ && std::exchange(may_be_new_jvm_, false)) OpenJvm();
  return watched_ ? &watched_->jvm() : nullptr;
}

const CodeRegion* ProcessImage::TakeNewLibJvm() {
  if (!std::exchange(may_have_new_libjvm_, false)) return nullptr;
  const auto library = std::ranges::find_if(code_.entries(), IsLibJvm);
  return library == code_.entries().end() ? nullptr : FindRegion(library->start);
}

Descriptor ProcessImage::OpenLibJvm() {
  const auto library = std::ranges::find_if(code_.entries(), IsLibJvm);
  if (library == code_.entries().end()) return {};
  LoadSurroundings();
  const RootDirectory* root = root_.root ? &root_.root->directory() : nullptr;
  const auto open = [&] {
    return OpenMappedFile(static_cast<pid_t>(latest_.tid), library->ToMapping(), root);
  };
  return context_.binaries.descriptors()->Opening(open).value_or(Descriptor());
}

void ProcessImage::OpenJvm() {
  constexpr int kMaxAttempts = 3;
  const auto library = std::ranges::find_if(code_.entries(), IsLibJvm);
  // Its tables are filled in as the library is loaded, and so before it maps its code cache.
  const auto is_code_cache = [](const CodeMap::Entry& entry) {
    return entry.has_file() ? IsSharedMemory(*entry.path) : !entry.path->starts_with("[v");
  };
  if (library == code_.entries().end() || std::ranges::none_of(code_.entries(), is_code_cache) ||
      jvm_attempts_ >= kMaxAttempts) {
    return;
  }
  const CodeRegion& region = *FindRegion(library->start);
  if (region.file == nullptr || !region.file->elf) return;
  ++jvm_attempts_;
  auto vm = hotspot::Vm::Open(pid_, region.file->elf, region.bias);
  if (vm.ok()) {
    watched_ = std::make_unique<WatchedJvm>(*std::move(vm), latest_.process_start_ns, context_);
  } else if (jvm_attempts_ == 1) {
    ++context_.discarded["jvms_not_readable"];
  }
}

std::optional<RuntimeUsage> ProcessImage::TakeUsage() {
  if (!watched_) return std::nullopt;
  RuntimeUsage usage = watched_->TakeUsage();
  labels_.reset();  // That reading may have been the first to find the main class.
  usage.id = id_;
  usage.labels.emplace(names::kServiceName, Labels()->service);
  return usage;
}

WalkEnd ProcessImage::Walk(const Registers& registers, const StackCopy& stack, size_t max_depth,
                           std::vector<Frame>& frames) {
  frames.clear();
  if (jvm() != nullptr && runtime() != nullptr)
    return watched_->Walk(registers, stack, *this, sample_ns_, max_depth, frames);
  return WalkStack(registers, stack, *this, max_depth, frames);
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

Frame ProcessImage::NameGeneratedCode(uint64_t address) {
  LoadSurroundings();
  if (!generated_) {
    generated_ = std::make_unique<GeneratedCode>(latest_, root_.root, context_);
    if (has_ended_) generated_->Finish();
  }
  return generated_->Name(address, sample_ns_);
}

size_t ProcessImage::ReadCode(uint64_t address, std::span<uint8_t> out) {
  return memory_.ReadSome(address, out);
}

}  // namespace everflame
