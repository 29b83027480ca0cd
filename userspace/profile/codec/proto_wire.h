#pragma once

#include <google/protobuf/io/coded_stream.h>

#include <cstdint>
#include <string>
#include <string_view>

// Protobuf a field at a time. Generated classes would put each of a profile's million samples on
// the heap, and would parse all of a hostile file before any limit could be checked.
namespace everflame {

enum class WireType : uint32_t { kVarint = 0, kFixed64 = 1, kBytes = 2, kFixed32 = 5 };

class ProtoWriter {
 public:
  // Zero, the default, is left out.
  void Number(uint32_t field, uint64_t value) {
    if (value == 0) return;
    Tag(field, WireType::kVarint);
    Varint(value);
  }

  // A string, a nested message or packed numbers.
  void Bytes(uint32_t field, std::string_view value) {
    Tag(field, WireType::kBytes);
    Varint(value.size());
    bytes_ += value;
  }

  // Writes `nested` as a field and empties it, so that its buffer can be used again.
  void Flush(uint32_t field, ProtoWriter& nested) {
    Bytes(field, nested.bytes_);
    nested.bytes_.clear();
  }

  // One of a run of packed numbers.
  void Varint(uint64_t value) {
    for (; value >= 0x80; value >>= 7) bytes_.push_back(static_cast<char>(value | 0x80));
    bytes_.push_back(static_cast<char>(value));
  }

  std::string& bytes() { return bytes_; }

 private:
  void Tag(uint32_t field, WireType type) { Varint(field << 3 | static_cast<uint32_t>(type)); }

  std::string bytes_;
};

struct ProtoField {
  uint32_t id = 0;
  WireType type = WireType::kVarint;
  uint64_t number = 0;     // A varint, or a fixed64.
  std::string_view bytes;  // Empty unless it is length-delimited.
};

// Reads a message of less than 2 GiB. A malformed one ends early and sets `malformed`, which the
// readers of all the messages of one file can share.
class ProtoReader {
 public:
  ProtoReader(std::string_view message, bool& malformed)
      : message_(message),
        input_(reinterpret_cast<const uint8_t*>(message.data()), static_cast<int>(message.size())),
        malformed_(malformed) {}

  bool Next(ProtoField& field) {
    uint64_t tag = 0;
    if (!NextVarint(tag)) return false;
    field = {.id = static_cast<uint32_t>(tag >> 3), .type = static_cast<WireType>(tag & 7)};
    return Check(field.id != 0 && tag <= UINT32_MAX && ReadValue(field));
  }

  // For packed numbers.
  bool NextVarint(uint64_t& value) { return !Rest().empty() && Check(input_.ReadVarint64(&value)); }

 private:
  bool ReadValue(ProtoField& field) {
    switch (field.type) {
      case WireType::kVarint:
        return input_.ReadVarint64(&field.number);
      case WireType::kFixed64:
        return input_.ReadLittleEndian64(&field.number);
      case WireType::kFixed32:
        return input_.Skip(4);
      case WireType::kBytes:
        uint64_t size = 0;
        if (!input_.ReadVarint64(&size) || size > Rest().size()) return false;
        field.bytes = Rest().substr(0, size);
        return input_.Skip(static_cast<int>(size));
    }
    return false;
  }

  std::string_view Rest() const { return message_.substr(input_.CurrentPosition()); }

  bool Check(bool ok) {
    if (!ok) malformed_ = true;
    return ok;
  }

  std::string_view message_;
  google::protobuf::io::CodedInputStream input_;
  bool& malformed_;
};

}  // namespace everflame
