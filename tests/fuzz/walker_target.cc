// The walker, on damaged copies of stacks that were taken from real programs.
#include <map>

#include "tests/fuzz/checked_walk.h"
#include "tests/unit/unwind/stepper.h"

namespace everflame::fuzz {
namespace {

struct OpenedCode {
  explicit OpenedCode(const std::string& path)
      : file(path, OpenElf(path), nullptr), table(file.elf) {}

  FileCode file;
  UnwindTable table;
};

// The files are not fuzzed, so their rules are kept from one input to the next.
void AddMappedFile(const Record& record, SnapshotSpace& space) {
  static std::map<std::string, OpenedCode> opened;
  const std::string path(record.bytes);
  OpenedCode& code = opened.try_emplace(path, path).first->second;
  if (!code.file.elf) return;
  for (const Elf64_Phdr& segment : code.file.elf->segments()) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_X) == 0) continue;
    const uint64_t start = record.address + segment.p_vaddr;
    space.AddFile({start, start + segment.p_memsz, record.address, &code.file, &code.table});
  }
}

bool RunWalker(std::string_view input) {
  const std::vector<Record> records = DecodeRecords(input);
  SnapshotSpace space(MemoryOf(OfKind(records, Record::Kind::kMemory)));
  for (const Record& file : OfKind(records, Record::Kind::kFile)) AddMappedFile(file, space);
  bool reached_root = false;
  std::vector<Frame> frames;
  for (const Sample& sample : SamplesIn(records)) {
    reached_root |= CheckedWalk(sample, space, frames) == WalkEnd::kRoot && frames.size() > 2;
  }
  return reached_root;
}

// Empty unless the whole walk fits in a small snapshot.
std::string SnapshotOf(const SteppedSample& sample, ChildSpace& space) {
  constexpr size_t kStackBytes = 6 << 10;
  StackCopy stack = sample.stack;
  for (StackCopy::Segment& segment : stack.segments) {
    segment.bytes = segment.bytes.first(std::min(segment.bytes.size(), kStackBytes));
  }
  std::string snapshot = EncodeSample(sample.registers, stack);
  std::vector<Frame> frames;
  WalkStack(sample.registers, stack, space, 64, frames);
  for (const Frame& frame : frames) {
    const uint64_t address = space.AddressOf(frame);
    if (frame.code->kind() == Code::Kind::kFile) {
      const std::string& path = static_cast<const FileCode*>(frame.code)->path;
      snapshot += Encode({Record::Kind::kFile, address - frame.position, path});
    } else {
      const uint64_t page = address - address % 4096;
      snapshot += Encode({Record::Kind::kMemory, page, AsText(space.Read(page, 64))});
    }
  }
  return RunWalker(snapshot) ? snapshot : "";
}

// One sample for each chain of callers, apart from those that only recurse further.
Inputs WalkerSeeds() {
  Inputs seeds;
  for (const char* program : {"obstacles_static", "obstacles_musl"}) {
    std::map<std::vector<uint64_t>, bool> is_taken;
    StepThrough({{ProgramPath(program)}}, [&](const SteppedSample& sample, ChildSpace& space) {
      if (sample.pcs.size() < 4 || sample.pcs.size() > 16) return;
      if (std::exchange(is_taken[{sample.pcs.begin() + 1, sample.pcs.end()}], true)) return;
      if (std::string seed = SnapshotOf(sample, space); !seed.empty()) seeds.push_back(seed);
    });
  }
  return seeds;
}

Parts WalkerParts(std::string_view input) {
  using enum Record::Kind;
  Parts parts = PartsOfKinds(input, {kRegisters, kStack, kMemory});
  // Most frames are near the top.
  for (const std::string_view stack : PartsOfKinds(input, {kStack})) {
    if (stack.size() > 128) parts.push_back(stack.substr(128, 256));
  }
  return parts;
}

}  // namespace

std::vector<Target> WalkerTargets() {
  return {{"walker", 3000, RunWalker, WalkerSeeds, WalkerParts}};
}

}  // namespace everflame::fuzz
