#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "userspace/binary/elf/address_table.h"
#include "userspace/binary/elf/elf_file.h"
#include "userspace/binary/go/layout.h"
#include "userspace/binary/source_frame.h"

namespace everflame {

// Names, lines and frame sizes from the tables of Go 1.16 and later, read from the file on demand.
// Threads can share it.
class GoTable {
 public:
  // The physical frame at one instruction.
  struct FrameInfo {
    std::string function;
    uint64_t function_start = 0;
    int32_t size = 0;  // From the stack pointer to the return address.
    bool writes_stack_pointer = false;
  };

  // Null if the file is not Go.
  static std::shared_ptr<const GoTable> Open(std::shared_ptr<const ElfFile> elf);

  // Innermost first, with inlined calls. Empty outside Go code.
  std::vector<SourceFrame> Resolve(uint64_t elf_address) const;
  std::optional<FrameInfo> FindFrame(uint64_t elf_address) const;

  size_t MemoryBytes() const { return sizeof(*this) + functions_.MemoryBytes(); }

 private:
  struct Function;
  struct InlinedCall;

  GoTable(std::shared_ptr<const ElfFile> elf, const GoLayout& layout, AddressTable functions)
      : elf_(std::move(elf)), layout_(layout), functions_(std::move(functions)) {}

  std::optional<Function> FindFunction(uint64_t elf_address) const;
  std::optional<InlinedCall> FindInlinedCall(const Function& function, uint64_t pc_offset) const;
  std::optional<int32_t> ValueAt(uint32_t table, uint64_t pc_offset) const;
  SourceFrame Describe(const Function& function, uint32_t name, uint64_t pc_offset) const;
  std::string ReadName(uint64_t file_offset) const;

  std::shared_ptr<const ElfFile> elf_;
  GoLayout layout_;
  AddressTable functions_;
};

}  // namespace everflame
