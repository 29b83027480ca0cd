#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "userspace/base/byte_reader.h"

// The records of .eh_frame and .debug_frame.
namespace everflame {

enum class CfiFormat : uint8_t { kEhFrame, kDebugFrame };

// A common information entry: what many functions share.
struct Cie {
  uint64_t code_alignment = 0;
  int64_t data_alignment = 0;
  uint8_t pointer_encoding = 0;
  bool has_augmentation_data = false;
  bool is_signal_frame = false;
  std::vector<uint8_t> instructions;
};

// A frame description entry: the unwind program for the ELF addresses [start, end).
struct Fde {
  uint64_t start = 0;
  uint64_t end = 0;
  std::shared_ptr<const Cie> cie;
  std::vector<uint8_t> instructions;
};

struct CfiRecordHeader {
  uint64_t record_bytes = 0;  // With this header.
  uint64_t header_bytes = 0;
  // Only an FDE has one. Like the record's own position, it is an ELF address in .eh_frame and an
  // offset into .debug_frame.
  std::optional<uint64_t> cie_position;
};

// `record` need only hold the header. Nothing at a terminator.
std::optional<CfiRecordHeader> ParseCfiRecordHeader(Bytes record, uint64_t position,
                                                    CfiFormat format);

// `body` is a record without its header.
std::optional<Cie> ParseCie(Bytes body);
std::optional<Fde> ParseFde(Bytes body, uint64_t body_position, std::shared_ptr<const Cie> cie);

// Reads a DW_EH_PE value. `reader_address` is the ELF address of the reader's first byte.
uint64_t ReadEncodedPointer(ByteReader& reader, uint8_t encoding, uint64_t reader_address);

}  // namespace everflame
