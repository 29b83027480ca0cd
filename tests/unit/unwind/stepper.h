#pragma once

#include <sys/types.h>

#include <deque>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "userspace/unwind/walker.h"

namespace everflame {

std::shared_ptr<const ElfFile> OpenElf(const std::string& path);
// Of a thread that ptrace has stopped.
Registers ReadThreadRegisters(pid_t tid);

// A stopped child's mappings.
class ChildSpace final : public AddressSpace {
 public:
  explicit ChildSpace(pid_t pid) : pid_(pid) {}

  const CodeRegion* FindRegion(uint64_t address) override;
  Frame NameGeneratedCode(uint64_t address) override { return {&generated_, address}; }
  size_t ReadCode(uint64_t address, std::span<uint8_t> out) override;

  uint64_t AddressOf(const Frame& frame) const;
  std::vector<uint8_t> Read(uint64_t address, size_t max_bytes);

 private:
  const CodeRegion* FindKnownRegion(uint64_t address) const;
  void ReadMappings();

  pid_t pid_;
  Code generated_{Code::Kind::kGenerated};
  std::deque<FileCode> files_;
  std::deque<UnwindTable> tables_;
  std::deque<CodeRegion> regions_;
};

struct SteppedSample {
  Registers registers;
  StackCopy stack;
  // The truth, from watching calls and signals: the program counter of each frame, leaf first.
  // After a burst's start or a switch of stacks it holds only the innermost frames.
  std::vector<uint64_t> pcs;
};

struct StepPlan {
  std::vector<std::string> command;
  // If not zero, a thread runs freely after this many steps, until its next system call.
  int burst_steps = 0;
  int max_steps = 2'000'000;
};

// Single-steps a program and its threads, and samples the first visits of each instruction.
void StepThrough(const StepPlan& plan,
                 const std::function<void(const SteppedSample&, ChildSpace&)>& visit);

}  // namespace everflame
