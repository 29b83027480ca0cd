#include "userspace/binary/cfi/records.h"

#include <dwarf.h>

#include "userspace/base/arch/machine.h"

namespace everflame {
namespace {

constexpr uint64_t kMaxCfiRecordBytes = 1 << 20;
constexpr size_t kMaxCieInstructionBytes = 1 << 10;

uint64_t ReadEncodedNumber(ByteReader& reader, uint8_t encoding) {
  switch (encoding & 0x0f) {
    case DW_EH_PE_absptr:
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
      return reader.Read<uint64_t>();
    case DW_EH_PE_udata2:
      return reader.Read<uint16_t>();
    case DW_EH_PE_udata4:
      return reader.Read<uint32_t>();
    case DW_EH_PE_sdata2:
      return reader.Read<int16_t>();
    case DW_EH_PE_sdata4:
      return reader.Read<int32_t>();
    case DW_EH_PE_uleb128:
      return reader.ReadUleb128();
    case DW_EH_PE_sleb128:
      return reader.ReadSleb128();
    default:
      reader.Fail();
      return 0;
  }
}

bool ParseCieAugmentation(std::string_view letters, Bytes data, Cie& cie) {
  ByteReader reader(data);
  for (const char letter : letters) {
    switch (letter) {
      case 'R':
        cie.pointer_encoding = reader.Read<uint8_t>();
        break;
      case 'S':
        cie.is_signal_frame = true;
        break;
      case 'L':
        reader.Take(1);
        break;
      case 'P':
        ReadEncodedNumber(reader, reader.Read<uint8_t>());
        break;
      default:
        return false;
    }
  }
  return reader.ok();
}

}  // namespace

uint64_t ReadEncodedPointer(ByteReader& reader, uint8_t encoding, uint64_t reader_address) {
  const uint64_t field_address = reader_address + reader.position();
  const uint64_t number = ReadEncodedNumber(reader, encoding);
  if ((encoding & 0xf0) == DW_EH_PE_pcrel) return field_address + number;
  if ((encoding & 0xf0) != DW_EH_PE_absptr) reader.Fail();
  return number;
}

std::optional<CfiRecordHeader> ParseCfiRecordHeader(Bytes record, uint64_t position,
                                                    CfiFormat format) {
  ByteReader reader(record);
  uint64_t length = reader.Read<uint32_t>();
  const bool is_wide = length == UINT32_MAX;
  if (is_wide) length = reader.Read<uint64_t>();
  const uint64_t id_offset = reader.position();
  const bool has_wide_id = is_wide && format == CfiFormat::kDebugFrame;
  const uint64_t id = has_wide_id ? reader.Read<uint64_t>() : reader.Read<uint32_t>();

  CfiRecordHeader header{.record_bytes = id_offset + length, .header_bytes = reader.position()};
  if (!reader.ok() || length > kMaxCfiRecordBytes || header.record_bytes < header.header_bytes) {
    return std::nullopt;
  }
  if (format == CfiFormat::kEhFrame) {
    if (id != 0) header.cie_position = position + id_offset - id;
  } else if (id != (has_wide_id ? UINT64_MAX : UINT32_MAX)) {
    header.cie_position = id;
  }
  return header;
}

std::optional<Cie> ParseCie(Bytes body) {
  ByteReader reader(body);
  const auto version = reader.Read<uint8_t>();
  if (version != 1 && version != 3 && version != 4) return std::nullopt;
  const std::string_view augmentation = reader.ReadString();
  if (version == 4) reader.Take(2);  // The sizes of an address and of a segment selector.

  Cie cie;
  cie.code_alignment = reader.ReadUleb128();
  cie.data_alignment = reader.ReadSleb128();
  if (reader.ReadUleb128() != kReturnAddressRegister) return std::nullopt;
  if (!augmentation.empty()) {
    cie.has_augmentation_data = true;
    if (augmentation[0] != 'z' ||
        !ParseCieAugmentation(augmentation.substr(1), reader.Take(reader.ReadUleb128()), cie)) {
      return std::nullopt;
    }
  }
  if (!reader.ok() || reader.remaining() > kMaxCieInstructionBytes) return std::nullopt;
  const Bytes instructions = reader.Take(reader.remaining());
  cie.instructions.assign(instructions.begin(), instructions.end());
  return cie;
}

std::optional<Fde> ParseFde(Bytes body, uint64_t body_position, std::shared_ptr<const Cie> cie) {
  ByteReader reader(body);
  const uint64_t start = ReadEncodedPointer(reader, cie->pointer_encoding, body_position);
  const uint64_t end = start + ReadEncodedNumber(reader, cie->pointer_encoding);
  if (cie->has_augmentation_data) reader.Take(reader.ReadUleb128());
  if (!reader.ok() || end <= start) return std::nullopt;
  const Bytes instructions = reader.Take(reader.remaining());
  return Fde{start, end, std::move(cie), {instructions.begin(), instructions.end()}};
}

}  // namespace everflame
