#include "tests/fuzz/jvm_readers.h"

#include "tests/fuzz/checked_walk.h"
#include "userspace/base/clock.h"
#include "userspace/base/text.h"
#include "userspace/profile/names.h"
#include "userspace/runtime/hotspot/frames/java_unwinder.h"
#include "userspace/runtime/hotspot/layout/perf_counters.h"
#include "userspace/runtime/hotspot/locks/java_locks.h"
#include "userspace/runtime/hotspot/threads/allocation_counter.h"
#include "userspace/runtime/hotspot/threads/java_threads.h"

namespace everflame::fuzz {
namespace {

constexpr pid_t kNoProcess = -1;  // A StandInMemory answers.

// The real library has so many symbols that reading them would be most of each run.
std::string LibraryWith(const std::vector<Record>& symbols) {
  std::string table = RawBytes(Elf64_Sym{});
  std::string texts(1, '\0');
  for (const Record& symbol : symbols) {
    table += RawBytes(Elf64_Sym{
        .st_name = static_cast<uint32_t>(texts.size()), .st_shndx = 1, .st_value = symbol.address});
    texts.append(symbol.bytes).push_back('\0');
  }
  std::string file =
      RawBytes(Elf64_Ehdr{.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB},
                          .e_entry = symbols.empty() ? 0 : symbols.front().address,
                          .e_shoff = sizeof(Elf64_Ehdr),
                          .e_shentsize = sizeof(Elf64_Shdr),
                          .e_shnum = 4});
  const uint64_t start = sizeof(Elf64_Ehdr) + 4 * sizeof(Elf64_Shdr);
  file += RawBytes(Elf64_Shdr{});
  file += RawBytes(Elf64_Shdr{
      .sh_type = SHT_STRTAB, .sh_offset = start + table.size(), .sh_size = texts.size()});
  for (const uint32_t type : {SHT_SYMTAB, SHT_DYNSYM}) {
    file += RawBytes(Elf64_Shdr{.sh_type = type,
                                .sh_offset = start,
                                .sh_size = table.size(),
                                .sh_link = 1,
                                .sh_entsize = sizeof(Elf64_Sym)});
  }
  return file + table + texts;
}

bool HasInlinedCall(const std::vector<Frame>& frames) {
  bool found = false;
  for (const Frame& frame : frames) {
    if (frame.code->kind() != Code::Kind::kNamed) continue;
    const auto& code = static_cast<const NamedCode&>(*frame.code);
    Touch(code.file);
    found |= code.name == "Subject.inlined" &&
             code.mapping == std::string_view(names::kJavaInlinedMapping);
  }
  return found;
}

}  // namespace

std::unique_ptr<hotspot::Vm> OpenVm(const std::vector<Record>& symbols) {
  const auto library = ElfFile::FromBytes(AsBytes(LibraryWith(symbols))).value();
  return hotspot::Vm::Open(kNoProcess, library, /*bias=*/0).value_or(nullptr);
}

bool ReadJavaStacks(const hotspot::Vm& vm, const std::vector<Sample>& samples) {
  const auto java = hotspot::JavaUnwinder::Open(vm).value_or(nullptr);
  if (!java) return false;
  const auto read = [&](uint64_t at, std::span<uint8_t> out) {
    return vm.memory.ReadSome(at, out);
  };
  SnapshotSpace space(read, java.get());
  std::vector<Frame> frames;
  bool found = false;
  for (const Sample& sample : samples) {
    java->BeginWalk(MonotonicNs(), /*quiet_since_ns=*/INT64_MAX);
    CheckedWalk(sample, space, frames);
    if (java->FinishWalk() == hotspot::Validity::kValid) found |= HasInlinedCall(frames);
    REQUIRE(java->MemoryBytes() < size_t{1} << 30);
  }
  return found;
}

bool ReadJavaThreads(const hotspot::Vm& vm) {
  constexpr size_t kMostDescribed = 16;
  std::vector<uint32_t> tids;
  hotspot::ThreadList(vm).ForEach([&](const hotspot::ListedThread& thread) {
    tids.push_back(thread.tid);
    return tids.size() < kMostDescribed;
  });
  hotspot::JavaThreads threads(vm);
  bool found = false;
  for (const uint32_t tid : tids) {
    const auto description = threads.Describe(tid, "java", /*drain=*/1);
    if (!description) continue;
    REQUIRE(ToValidUtf8(description->name) == description->name);
    found |= description->name == "main";
  }
  const uint64_t drain = 1;
  hotspot::JavaLocks locks(vm, threads, drain);
  hotspot::MonitorOwners owners(vm);
  for (const uint32_t tid : tids) {
    locks.FindOwner(tid, {.kind = hotspot::JavaWait::Kind::kInVm});
    locks.FindOwner(tid, {.kind = hotspot::JavaWait::Kind::kParkedLock});
    // The subject has no monitor, and any memory must be able to pass for one.
    if (const auto thread = threads.Find(tid, drain)) owners.Find(thread->address, tid, drain);
  }
  threads.SurveyNewcomers();
  hotspot::AllocationCounter allocations(vm);
  if (allocations.Read()) threads.Survey(allocations.threads());
  REQUIRE(allocations.total_bytes().value_or(0) >= 0);
  for (const uint32_t tid : tids) threads.Describe(tid, "java", /*drain=*/2);
  return found;
}

bool ReadPerfCounters(uint64_t start_variable) {
  const ProcessMemory memory(kNoProcess);
  hotspot::PerfCounters counters(memory, start_variable);
  const hotspot::PerfCounters::Totals totals = counters.Read();
  for (const std::optional<int64_t>& amount :
       {totals.gc_pauses, totals.gc_pause_ns, totals.safepoints, totals.safepoint_ns, totals.jit_ns,
        totals.heap_used_bytes, totals.heap_committed_bytes}) {
    REQUIRE(amount.value_or(0) >= 0);
  }
  const std::string name = counters.ReadMainName();
  REQUIRE(ToValidUtf8(name) == name && name.find(' ') == std::string::npos);
  return name == "Subject" && totals.gc_pause_ns;
}

}  // namespace everflame::fuzz
