#pragma once

#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>
#include <type_traits>

namespace everflame {

using Bytes = std::span<const uint8_t>;

inline Bytes AsBytes(std::string_view text) {
  return {reinterpret_cast<const uint8_t*>(text.data()), text.size()};
}

// Reads little-endian values from untrusted bytes. A read past the end gives zeros and leaves the
// reader failed for good, so that a parser can check ok() once after a run of reads.
class ByteReader {
 public:
  explicit ByteReader(Bytes bytes) : bytes_(bytes) {}

  bool ok() const { return ok_; }
  size_t position() const { return position_; }
  size_t remaining() const { return bytes_.size() - position_; }

  void Fail() {
    ok_ = false;
    position_ = bytes_.size();
  }

  void Seek(uint64_t position) {
    if (!ok_ || position > bytes_.size()) return Fail();
    position_ = position;
  }

  Bytes Take(uint64_t count) {
    if (count > remaining()) {
      Fail();
      return {};
    }
    position_ += count;
    return bytes_.subspan(position_ - count, count);
  }

  template <typename T>
  T Read() {
    static_assert(std::is_trivially_copyable_v<T>);
    T value{};
    if (const Bytes taken = Take(sizeof(T)); !taken.empty()) {
      std::memcpy(&value, taken.data(), sizeof(T));
    }
    return value;
  }

  uint64_t ReadUleb128() { return ReadLeb128(/*is_signed=*/false); }
  int64_t ReadSleb128() { return static_cast<int64_t>(ReadLeb128(/*is_signed=*/true)); }

  // The text up to the next NUL, which is consumed.
  std::string_view ReadString() {
    const std::string_view rest(reinterpret_cast<const char*>(bytes_.data()) + position_,
                                remaining());
    const size_t length = rest.find('\0');
    if (length == std::string_view::npos) {
      Fail();
      return {};
    }
    position_ += length + 1;
    return rest.substr(0, length);
  }

 private:
  uint64_t ReadLeb128(bool is_signed) {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && ok_; shift += 7) {
      const auto byte = Read<uint8_t>();
      value |= uint64_t{byte & 0x7fU} << shift;
      if ((byte & 0x80) != 0) continue;
      if (is_signed && (byte & 0x40) != 0 && shift + 7 < 64) value |= ~uint64_t{0} << (shift + 7);
      return ok_ ? value : 0;
    }
    Fail();
    return 0;
  }

  Bytes bytes_;
  size_t position_ = 0;
  bool ok_ = true;
};

}  // namespace everflame
