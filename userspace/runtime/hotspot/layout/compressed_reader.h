#pragma once

#include "userspace/base/byte_reader.h"

namespace everflame::hotspot {

// Reads the integers of HotSpot's debug information: up to five bytes, of which each from 192 on
// is followed by another. Since JDK 20 every byte is stored plus one.
class CompressedReader {
 public:
  CompressedReader(Bytes bytes, bool shifted) : reader_(bytes), shift_(shifted ? 1 : 0) {}

  bool ok() const { return reader_.ok(); }
  uint8_t ReadByte() { return reader_.Read<uint8_t>(); }

  uint32_t ReadUnsigned() {
    uint32_t value = 0;
    for (unsigned i = 0; i < 5; ++i) {
      const uint32_t byte = ReadByte();
      if (byte < shift_) reader_.Fail();
      value += (byte - shift_) << (6 * i);
      if (byte < 192) break;
    }
    return value;
  }

  int32_t ReadSigned() {
    const uint32_t value = ReadUnsigned();
    return static_cast<int32_t>((value >> 1) ^ -(value & 1));
  }

 private:
  ByteReader reader_;
  uint32_t shift_;
};

}  // namespace everflame::hotspot
