#include "tests/fuzz/jvm_recorder.h"

#include <fcntl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include <csignal>
#include <map>

#include "tests/fuzz/jvm_readers.h"
#include "tests/unit/unwind/stepper.h"
#include "userspace/base/text.h"
#include "userspace/binary/elf/symbol_table.h"
#include "userspace/process/mapping.h"

namespace everflame::fuzz {
namespace {

// The subject ends by itself once nobody reads its output.
class RunningSubject {
 public:
  RunningSubject(int jdk, std::string_view options) {
    const std::string command = fmt::format(
        "exec '{}/jdk{}/bin/java' {} -Xmx64m -Xbatch -XX:-TieredCompilation -XX:-UsePerfData "
        "-XX:CompileCommand=quiet -XX:CompileCommand=exclude,Subject.interpreted "
        "-XX:CompileCommand=dontinline,Subject.compiled -cp '{}' Subject",
        EVERFLAME_TOOLS, jdk, options, ProgramPath(""));
    output_ = popen(command.c_str(), "r");
    REQUIRE(std::fscanf(output_, "%d/task/%d %*d/task/%d", &pid_, &sleeper_, &worker_) == 3);
    memory_ = Descriptor(open(fmt::format("/proc/{}/mem", pid_).c_str(), O_RDONLY | O_CLOEXEC));
  }
  RunningSubject(const RunningSubject&) = delete;
  RunningSubject& operator=(const RunningSubject&) = delete;
  ~RunningSubject() {
    kill(pid_, SIGKILL);
    for (const pid_t tid : {sleeper_, worker_}) waitpid(tid, nullptr, __WALL);
    pclose(output_);
  }

  std::string Symbols() const {
    std::string symbols;
    const std::vector<Mapping> mappings = ReadExecutableMappings(pid_).value();
    for (const Mapping& mapping : mappings) {
      if (BaseName(mapping.path) != "libjvm.so") continue;
      const auto elf = OpenElf(mapping.path);
      const uint64_t bias =
          mapping.start - *elf->AddressOfMapping(mapping.file_offset, mapping.end - mapping.start);
      for (const uint32_t table : {SHT_DYNSYM, SHT_SYMTAB}) {
        ForEachSymbol(*elf, table, [&](std::string_view name, const Elf64_Sym& symbol) {
          if (!IsWanted(name, table)) return;
          symbols += Encode({Record::Kind::kSymbol, bias + symbol.st_value, name});
        });
      }
    }
    return symbols;
  }

  // Leaves both threads stopped. The worker's samples are spread over a turn of its loop.
  std::string Samples() const {
    constexpr int kSamples = 24;
    constexpr int kStepsBetween = 17;
    for (const pid_t tid : {sleeper_, worker_}) {
      REQUIRE(ptrace(PTRACE_SEIZE, tid, nullptr, nullptr) == 0);
      ptrace(PTRACE_INTERRUPT, tid, nullptr, nullptr);
      waitpid(tid, nullptr, __WALL);
    }
    std::string samples = SampleOf(sleeper_);
    for (int step = 0; step < kSamples * kStepsBetween; ++step) {
      if (step % kStepsBetween == 0) samples += SampleOf(worker_);
      ptrace(PTRACE_SINGLESTEP, worker_, nullptr, nullptr);
      waitpid(worker_, nullptr, __WALL);
    }
    return samples;
  }

  // What `work` reads of the JVM.
  std::string MemoryReadBy(Record::Kind kind, const std::function<void()>& work) const {
    std::map<uint64_t, std::string> reads;
    const StandInMemory recorder([&](uint64_t address, std::span<uint8_t> out) {
      // Not ReadAt(), whose buffer `out` is.
      const size_t size = std::max<ssize_t>(
          0, pread(memory_.get(), out.data(), out.size(), static_cast<off_t>(address)));
      if (size > reads[address].size()) reads[address] = AsText(out.first(size));
      return size;
    });
    work();
    std::string records;
    for (const auto& [address, bytes] : reads) {
      if (!bytes.empty()) records += Encode({kind, address, bytes});
    }
    return records;
  }

 private:
  static bool IsWanted(std::string_view name, uint32_t table) {
    if (table == SHT_DYNSYM) return name.starts_with("gHotSpotVM");
    return name.ends_with("StubCodeDesc5_listE") || name.ends_with("_cont_returnBarrierE") ||
           name.ends_with("_exited_allocated_bytesE");
  }

  std::string SampleOf(pid_t tid) const {
    const Registers registers = ReadThreadRegisters(tid);
    std::vector<uint8_t> bytes(2048);
    const uint64_t start = registers.sp() - 128;
    bytes.resize(ReadAt(memory_.get(), start, bytes));
    return EncodeSample(registers, {{{{start, bytes}}}});
  }

  FILE* output_ = nullptr;
  pid_t pid_ = 0;
  pid_t sleeper_ = 0;
  pid_t worker_ = 0;
  Descriptor memory_;
};

// False if the worker was caught outside its loop, as at a safepoint.
bool TryToRecordJvm(int jdk, std::string_view options, JvmSnapshots& snapshots) {
  using enum Record::Kind;
  const RunningSubject subject(jdk, options);
  const std::string samples = subject.Samples();
  const std::string symbols = subject.Symbols();
  std::unique_ptr<hotspot::Vm> vm;
  const std::string layout =
      symbols + subject.MemoryReadBy(kLayoutMemory, [&] { vm = OpenVm(DecodeRecords(symbols)); });
  REQUIRE(vm != nullptr);
  bool is_in_loop = false;
  const std::string code = subject.MemoryReadBy(
      kMemory, [&] { is_in_loop = ReadJavaStacks(*vm, SamplesIn(DecodeRecords(samples))); });
  if (!is_in_loop) return false;
  snapshots.stacks.push_back(layout + samples + code);
  snapshots.threads.push_back(layout +
                              subject.MemoryReadBy(kMemory, [&] { ReadJavaThreads(*vm); }));
  return true;
}

void RecordJvm(int jdk, std::string_view options, JvmSnapshots& snapshots) {
  if (access(fmt::format("{}/jdk{}", EVERFLAME_TOOLS, jdk).c_str(), F_OK) != 0) {
    fmt::print(stderr, "Skipped\njdk{} is not among the test tools, so it gives no seeds\n", jdk);
    return;
  }
  for (int attempt = 1; !TryToRecordJvm(jdk, options, snapshots); ++attempt) REQUIRE(attempt < 5);
}

}  // namespace

const JvmSnapshots& RecordJvms() {
  static JvmSnapshots snapshots;
  if (!snapshots.stacks.empty()) return snapshots;
  RecordJvm(8, "", snapshots);
  RecordJvm(17, "-XX:-UseCompressedOops", snapshots);
  RecordJvm(21, "-XX:+UseZGC -XX:+ZGenerational", snapshots);
  RecordJvm(25, "-XX:+UseCompactObjectHeaders", snapshots);
  return snapshots;
}

}  // namespace everflame::fuzz
