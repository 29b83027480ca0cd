#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <memory>
#include <vector>

#include "userspace/binary/dwarf_unit.h"
#include "userspace/binary/source_frame.h"

namespace everflame {

// Source lines and inlined calls from one file's DWARF. Units are parsed when first needed.
class DwarfLines {
 public:
  // Takes images from ReadDwarfImage; that of dwz's supplementary file may be empty. A unit whose
  // lines would take far more than `max_bytes` is left out.
  DwarfLines(std::vector<char> image, std::vector<char> supplement, size_t max_bytes = SIZE_MAX);

  // As DwarfUnit::Resolve, but empty if no unit covers the address.
  std::vector<SourceFrame> Resolve(uint64_t elf_address);

  size_t MemoryBytes() const;

 private:
  // libdw's handles on one image.
  struct Reader {
    std::vector<char> image;
    std::unique_ptr<Elf, int (*)(Elf*)> elf{nullptr, elf_end};
    std::unique_ptr<Dwarf, int (*)(Dwarf*)> dwarf{nullptr, dwarf_end};

    void Restart();
  };

  void ForgetUnits();
  void IndexUnits(size_t max_bytes);

  Reader supplement_;
  Reader main_;
  // Our own index, because Clang writes no .debug_aranges.
  DieRanges unit_ranges_;
  size_t unit_count_ = 0;
  absl::flat_hash_map<Dwarf_Off, DwarfUnit> units_;
  size_t unit_bytes_ = 0;
};

}  // namespace everflame
