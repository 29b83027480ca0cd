#pragma once

#include <functional>

#include "tests/fuzz/target.h"
#include "userspace/frames/registers.h"
#include "userspace/frames/stack_copy.h"

// A snapshot is what was read of a real process, as one input. It needs that process no longer, so
// a finding can be replayed.
namespace everflame::fuzz {

struct Record {
  enum class Kind : uint32_t {
    kSymbol,        // The name of the address.
    kFile,          // The path of the file that has this load address.
    kLayoutMemory,  // HotSpot's tables.
    kMemory,
    kRegisters,  // Begins a sample.
    kStack,      // A segment of that sample.
  };

  Kind kind = Kind::kMemory;
  uint64_t address = 0;
  std::string_view bytes;
};

std::string Encode(const Record& record);
std::string EncodeSample(const Registers& registers, const StackCopy& stack);

// As many as are whole.
std::vector<Record> DecodeRecords(std::string_view snapshot);
std::vector<Record> OfKind(const std::vector<Record>& records, Record::Kind kind);
Parts PartsOfKinds(std::string_view snapshot, std::initializer_list<Record::Kind> kinds);

struct Sample {
  Registers registers;
  StackCopy stack;
};
std::vector<Sample> SamplesIn(const std::vector<Record>& records);

// Fills the buffer from an address, and returns the number of bytes read.
using MemorySource = std::function<size_t(uint64_t address, std::span<uint8_t> out)>;

// Records that overlap may disagree, as the reads of a running process do. The bytes shortly after
// each are zero, so that a longer read still succeeds.
MemorySource MemoryOf(std::vector<Record> records);

// While this lives, every ProcessMemory reads from `source`.
class StandInMemory {
 public:
  explicit StandInMemory(MemorySource source);
  StandInMemory(const StandInMemory&) = delete;
  StandInMemory& operator=(const StandInMemory&) = delete;
  ~StandInMemory();

 private:
  const MemorySource source_;
  const MemorySource* const outer_;
};

}  // namespace everflame::fuzz
