#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "userspace/binary/elf/elf_file.h"

namespace everflame {

// Bounds one pass over untrusted DWARF, in which any number of entries can share one long list.
class DwarfBudget {
 public:
  explicit DwarfBudget(uint64_t max_bytes)
      : max_bytes_(std::min(max_bytes, uint64_t{1} << 40)), steps_(16 * max_bytes_) {}

  // For any one thing that is held in memory.
  uint64_t max_bytes() const { return max_bytes_; }

  // A step is about one byte parsed. Once this has failed, it always does.
  bool Spend(uint64_t steps) {
    steps_ -= std::min(steps, steps_);
    return steps_ != 0;
  }

 private:
  uint64_t max_bytes_;
  uint64_t steps_;
};

// Bytes of a section that stay valid while the section reads on.
struct DwarfBlock {
  std::shared_ptr<const std::vector<uint8_t>> owner;
  Bytes bytes;
};

// One section of DWARF, of which only the part last read is in memory. One that zlib or zstd has
// compressed is unpacked as the reads advance, and as a whole once a read goes back.
class DwarfSection {
 public:
  // Empty if `section` is null. `elf` and `budget` must outlive this.
  DwarfSection(const ElfFile& elf, const ElfFile::Section* section, DwarfBudget& budget);
  ~DwarfSection();

  // Once unpacked.
  uint64_t size() const { return size_; }
  bool is_compressed() const { return compression_ != 0; }

  // These give fewer bytes where the section ends or is damaged.
  DwarfBlock Read(uint64_t offset, uint64_t length);
  // Valid until the next read.
  Bytes Peek(uint64_t offset, uint64_t length);

  // A little-endian number of at most 8 bytes; 0 if it is not there.
  uint64_t ReadNumber(uint64_t offset, size_t bytes);
  std::string ReadString(uint64_t offset);

  // The size of the unit or line table at `offset`, with the field that gives it; 0 if none fits.
  uint64_t SizeOfRecord(uint64_t offset);

 private:
  class Unpacker;

  void LoadWindow(uint64_t offset, uint64_t length);
  void UnpackWindow(uint64_t offset, std::vector<uint8_t>& window);

  const ElfFile& elf_;
  DwarfBudget& budget_;
  uint64_t file_offset_ = 0;
  uint64_t stored_bytes_ = 0;
  uint64_t size_ = 0;
  uint32_t compression_ = 0;
  std::unique_ptr<Unpacker> unpacker_;  // It stands at the end of the window.
  uint64_t window_start_ = 0;
  std::shared_ptr<const std::vector<uint8_t>> window_;
};

// A little-endian number of at most 8 bytes.
inline uint64_t ReadDwarfNumber(ByteReader& reader, size_t bytes) {
  uint64_t number = 0;
  const Bytes taken = reader.Take(bytes);
  for (size_t i = 0; i < taken.size(); ++i) number |= uint64_t{taken[i]} << (8 * i);
  return number;
}

// The text up to the first NUL; empty if there is none, or if the text is absurdly long.
std::string DwarfString(Bytes bytes);

}  // namespace everflame
