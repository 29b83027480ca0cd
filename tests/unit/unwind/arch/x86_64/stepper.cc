#include "tests/unit/unwind/stepper.h"

#include <fcntl.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstddef>
#include <unordered_map>

namespace everflame {
namespace {

constexpr size_t kCopiedStackBytes = 64 << 10;
constexpr int kSampledVisits = 2;

struct WatchedCall {
  uint64_t pc = 0;
  uint64_t sp = 0;  // The frame is innermost again once the stack pointer is back here.
  bool is_interrupted = false;
};

struct WatchedThread {
  Registers last;
  std::vector<WatchedCall> calls;
  bool is_entering_handler = false;
  int steps_left = 0;
};

void WatchStep(pid_t tid, const Registers& now, WatchedThread& thread) {
  const Registers last = std::exchange(thread.last, now);
  const auto top = [&]() -> uint64_t { return ptrace(PTRACE_PEEKDATA, tid, now.sp(), nullptr); };
  std::vector<WatchedCall>& calls = thread.calls;
  if (std::exchange(thread.is_entering_handler, false) && now.sp() != last.sp()) {
    // The kernel steps back before a system call that it means to restart.
    const uint64_t saved_pc = now.sp() + 8 + offsetof(ucontext_t, uc_mcontext.gregs[REG_RIP]);
    const uint64_t pc = ptrace(PTRACE_PEEKDATA, tid, saved_pc, nullptr);
    calls.push_back({pc, last.sp(), /*is_interrupted=*/true});
    calls.push_back({top(), now.sp() + 8});
  } else if (now.sp() == last.sp() - 8 && now.pc() - last.pc() > 8 && top() - last.pc() <= 8) {
    calls.push_back({top(), last.sp()});
  } else if (!calls.empty() && calls.back().sp == now.sp() && calls.back().pc == now.pc()) {
    calls.pop_back();
  } else if (thread.steps_left > 0 && now.sp() - last.sp() + 2048 > 4096) {
    calls.clear();  // Go has switched stacks.
  } else {
    // musl's loader abandons its frames.
    while (!calls.empty() && now.sp() - calls.back().sp < 16384) calls.pop_back();
  }
}

// In Go 1.19, a word of g->m->curg.
uint64_t ReadGoroutine(pid_t tid, int field) {
  uint64_t word = ptrace(PTRACE_PEEKUSER, tid, offsetof(user_regs_struct, fs_base), nullptr);
  for (const int offset : {-8, 0x30, 0xc0, field}) {
    word = ptrace(PTRACE_PEEKDATA, tid, word + offset, nullptr);
  }
  return word;
}

// Where the stack that the thread came from is in use. Unreadable if there is none.
uint64_t FindOtherStack(pid_t tid, const WatchedThread& thread, const StackCopy& first) {
  for (const WatchedCall& call : thread.calls) {
    if (call.is_interrupted && !first.ReadWord(call.sp)) return call.sp - 128;
  }
  return ReadGoroutine(tid, 0);  // stack.lo
}

void TakeSample(pid_t tid, const WatchedThread& thread, ChildSpace& space,
                const std::function<void(const SteppedSample&, ChildSpace&)>& visit) {
  SteppedSample sample{.registers = thread.last, .pcs = {thread.last.pc()}};
  for (size_t i = thread.calls.size(); i-- > 0;) sample.pcs.push_back(thread.calls[i].pc);
  const uint64_t start = thread.last.sp() - 128;
  const std::vector<uint8_t> first = space.Read(start, kCopiedStackBytes);
  sample.stack.segments[0] = {start, first};
  const uint64_t other_start = FindOtherStack(tid, thread, sample.stack);
  const std::vector<uint8_t> other = space.Read(other_start, kCopiedStackBytes);
  sample.stack.segments[1] = {other_start, other};
  sample.stack.goroutine = {.sp = ReadGoroutine(tid, 56), .pc = ReadGoroutine(tid, 64)};
  visit(sample, space);
}

pid_t StartTraced(std::vector<std::string> command) {
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (std::string& word : command) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  const pid_t pid = fork();
  if (pid == 0) {
    setpgid(0, 0);
    dup2(open("/dev/null", O_WRONLY), STDOUT_FILENO);
    ptrace(PTRACE_TRACEME, 0, nullptr, nullptr);
    std::array<char*, 1> environment{};
    execve(arguments[0], arguments.data(), environment.data());
    _exit(127);
  }
  waitpid(pid, nullptr, 0);
  ptrace(PTRACE_SETOPTIONS, pid, nullptr,
         PTRACE_O_TRACECLONE | PTRACE_O_TRACESYSGOOD | PTRACE_O_EXITKILL);
  return pid;
}

}  // namespace

Registers ReadThreadRegisters(pid_t tid) {
  user_regs_struct r{};
  ptrace(PTRACE_GETREGS, tid, nullptr, &r);
  Registers registers;
  unsigned number = 0;
  for (const uint64_t value : {r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8, r.r9,
                               r.r10, r.r11, r.r12, r.r13, r.r14, r.r15, r.rip}) {
    registers.Set(number++, value);
  }
  return registers;
}

std::shared_ptr<const ElfFile> OpenElf(const std::string& path) {
  return ElfFile::Open(Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC))).value_or(nullptr);
}

const CodeRegion* ChildSpace::FindRegion(uint64_t address) {
  if (FindKnownRegion(address) == nullptr) ReadMappings();
  return FindKnownRegion(address);
}

const CodeRegion* ChildSpace::FindKnownRegion(uint64_t address) const {
  for (const CodeRegion& region : regions_) {
    if (region.start <= address && address < region.end) return &region;
  }
  return nullptr;
}

void ChildSpace::ReadMappings() {
  const auto add = [this](std::string_view line) {
    CodeRegion region;
    size_t dash = 0;
    size_t length = 0;
    region.start = std::stoull(std::string(line), &dash, 16);
    region.end = std::stoull(std::string(line.substr(dash + 1)), &length, 16);
    line.remove_prefix(dash + length + 2);
    if (line[2] != 'x' || FindKnownRegion(region.start) != nullptr) return;
    const std::string path(line.substr(line.rfind(' ') + 1));
    const uint64_t size = region.end - region.start;
    const auto elf =
        path == "[vdso]" ? *ElfFile::FromBytes(Read(region.start, size)) : OpenElf(path);
    if (elf) {
      const uint64_t offset = std::stoull(std::string(line.substr(5)), nullptr, 16);
      region.bias = region.start - *elf->AddressOfMapping(offset, size);
      region.file = &files_.emplace_back(path, elf, nullptr);
      region.table = &tables_.emplace_back(elf);
    }
    regions_.push_back(region);
  };
  ForEachLine("/proc/" + std::to_string(pid_) + "/maps", add).IgnoreError();
}

size_t ChildSpace::ReadCode(uint64_t address, std::span<uint8_t> out) {
  const iovec local{out.data(), out.size()};
  const iovec remote{reinterpret_cast<void*>(address), out.size()};
  return std::max<ssize_t>(0, process_vm_readv(pid_, &local, 1, &remote, 1, 0));
}

std::vector<uint8_t> ChildSpace::Read(uint64_t address, size_t max_bytes) {
  std::vector<uint8_t> bytes(max_bytes);
  bytes.resize(ReadCode(address, bytes));
  return bytes;
}

uint64_t ChildSpace::AddressOf(const Frame& frame) const {
  for (const CodeRegion& region : regions_) {
    if (region.file == frame.code) return frame.position + region.bias;
  }
  return frame.position;
}

void StepThrough(const StepPlan& plan,
                 const std::function<void(const SteppedSample&, ChildSpace&)>& visit) {
  const pid_t pid = StartTraced(plan.command);
  ChildSpace space(pid);
  std::map<pid_t, WatchedThread> threads;
  std::unordered_map<uint64_t, int> visits;
  int status = W_STOPCODE(SIGTRAP);
  int steps = 0;
  for (pid_t tid = pid; tid > 0; tid = waitpid(-pid, &status, __WALL)) {
    if (!WIFSTOPPED(status)) continue;
    const Registers registers = ReadThreadRegisters(tid);
    if (registers.pc() == 0) continue;  // Another thread has ended the process.
    WatchedThread& thread = threads[tid];
    if (plan.burst_steps > 0 && thread.steps_left == 0) {
      thread = {.last = registers, .steps_left = plan.burst_steps};
    }
    WatchStep(tid, registers, thread);
    // A new thread starts at an instruction that its parent has visited.
    if (++visits[registers.pc() + (tid != pid ? 1ULL << 63 : 0)] <= kSampledVisits) {
      TakeSample(tid, thread, space, visit);
    }

    const int signal = WSTOPSIG(status) & 0x7f;
    thread.is_entering_handler = signal != SIGTRAP && signal != SIGSTOP;
    const bool runs_freely = plan.burst_steps > 0 && --thread.steps_left == 0;
    ptrace(runs_freely ? PTRACE_SYSCALL : PTRACE_SINGLESTEP, tid, nullptr,
           thread.is_entering_handler ? signal : 0);
    if (++steps == plan.max_steps) kill(pid, SIGKILL);
  }
}

}  // namespace everflame
