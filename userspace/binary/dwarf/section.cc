#include "userspace/binary/dwarf/section.h"

#include <endian.h>
#include <zlib.h>
#include <zstd.h>

#include <array>

namespace everflame {
namespace {

constexpr uint32_t kElfCompressZstd = 2;  // Newer than Debian 12's elf.h.
constexpr size_t kUsualDwarfStringBytes = 256;
constexpr size_t kMaxDwarfStringBytes = 16384;
constexpr uint64_t kLeastReadAhead = 1 << 10;
constexpr uint64_t kMostReadAhead = 64 << 10;
constexpr uint64_t kCopiedBytesPerStep = 16;

}  // namespace

class DwarfSection::Unpacker {
 public:
  explicit Unpacker(const DwarfSection& section) : section_(section) {
    if (section.compression_ == kElfCompressZstd) {
      zstd_ = ZSTD_createDStream();
      ok_ = zstd_ != nullptr;
    } else {
      // The checksum would come only after the bytes have been used.
      ok_ = inflateInit(&zlib_) == Z_OK && inflateValidate(&zlib_, 0) == Z_OK;
    }
  }
  Unpacker(const Unpacker&) = delete;
  Unpacker& operator=(const Unpacker&) = delete;
  ~Unpacker() {
    ZSTD_freeDStream(zstd_);
    inflateEnd(&zlib_);
  }

  // Returns how much of `out` was filled.
  size_t Read(std::span<uint8_t> out) {
    size_t done = 0;
    while (ok_ && done < out.size()) {
      if (input_.empty()) ReadInput();
      const size_t input_before = input_.size();
      const size_t made =
          zstd_ != nullptr ? StepZstd(out.subspan(done)) : StepZlib(out.subspan(done));
      if (made == 0 && input_.size() == input_before) ok_ = false;
      done += made;
    }
    return done;
  }

 private:
  void ReadInput() {
    const uint64_t wanted = std::min<uint64_t>(buffer_.size(), section_.stored_bytes_ - consumed_);
    const auto chunk = std::span(buffer_).first(wanted);
    input_ = chunk.first(section_.elf_.Read(section_.file_offset_ + consumed_, chunk));
    consumed_ += input_.size();
  }

  size_t StepZlib(std::span<uint8_t> out) {
    zlib_.next_in = input_.data();
    zlib_.avail_in = input_.size();
    zlib_.next_out = out.data();
    zlib_.avail_out = std::min<size_t>(out.size(), UINT32_MAX);
    ok_ = inflate(&zlib_, Z_NO_FLUSH) == Z_OK;
    input_ = input_.last(zlib_.avail_in);
    return zlib_.next_out - out.data();
  }

  size_t StepZstd(std::span<uint8_t> out) {
    ZSTD_inBuffer from{input_.data(), input_.size(), 0};
    ZSTD_outBuffer to{out.data(), out.size(), 0};
    ok_ = ZSTD_isError(ZSTD_decompressStream(zstd_, &to, &from)) == 0;
    input_ = input_.subspan(from.pos);
    return to.pos;
  }

  const DwarfSection& section_;
  z_stream zlib_{};
  ZSTD_DStream* zstd_ = nullptr;
  bool ok_ = false;
  uint64_t consumed_ = 0;
  std::array<uint8_t, 32 << 10> buffer_;
  std::span<uint8_t> input_;
};

DwarfSection::DwarfSection(const ElfFile& elf, const ElfFile::Section* section, DwarfBudget& budget)
    : elf_(elf), budget_(budget), window_(std::make_shared<std::vector<uint8_t>>()) {
  if (section == nullptr || section->header.sh_type == SHT_NOBITS) return;
  const Elf64_Shdr& header = section->header;
  if (header.sh_offset > elf.size() || header.sh_size > elf.size() - header.sh_offset) return;
  file_offset_ = header.sh_offset;
  size_ = header.sh_size;
  const bool has_gnu_header = section->name.starts_with(".zdebug");
  if ((header.sh_flags & SHF_COMPRESSED) == 0 && !has_gnu_header) return;

  std::array<uint8_t, sizeof(Elf64_Chdr)> bytes{};
  ByteReader reader(Bytes(bytes).first(std::min(elf.Read(file_offset_, bytes), size_)));
  Elf64_Chdr packing{.ch_type = ELFCOMPRESS_ZLIB};
  if (has_gnu_header) {
    reader.Take(4);  // "ZLIB"
    packing.ch_size = be64toh(reader.Read<uint64_t>());
  } else {
    packing = reader.Read<Elf64_Chdr>();
  }
  constexpr uint64_t kBeyondAnyLimit = uint64_t{1} << 48;  // Keeps sums from overflowing.
  compression_ = packing.ch_type;
  const bool is_known = compression_ == ELFCOMPRESS_ZLIB || compression_ == kElfCompressZstd;
  size_ = is_known ? std::min(packing.ch_size, kBeyondAnyLimit) : 0;
  file_offset_ += reader.position();
  // No honest stream is much longer than what it holds.
  stored_bytes_ = std::min(header.sh_size - reader.position(), 2 * size_ + 64);
}

DwarfSection::~DwarfSection() = default;

DwarfBlock DwarfSection::Read(uint64_t offset, uint64_t length) {
  const Bytes bytes = Peek(offset, length);
  return {window_, bytes};
}

Bytes DwarfSection::Peek(uint64_t offset, uint64_t length) {
  if (offset >= size_) return {};
  length = std::min(length, size_ - offset);
  if (offset < window_start_ || offset + length > window_start_ + window_->size()) {
    LoadWindow(offset, length);
  }
  if (offset - window_start_ > window_->size()) return {};
  const Bytes rest = Bytes(*window_).subspan(offset - window_start_);
  return rest.first(std::min(length, rest.size()));
}

void DwarfSection::LoadWindow(uint64_t offset, uint64_t length) {
  if ((is_compressed() ? size_ : length) > budget_.max_bytes()) return;
  if (is_compressed() && offset < window_start_) {
    unpacker_.reset();
    offset = 0;
    length = size_;
  }
  length += std::clamp(4 * length, kLeastReadAhead, kMostReadAhead);
  length = std::min(length, size_ - offset);
  if (!budget_.Spend(length / kCopiedBytesPerStep)) return;
  std::vector<uint8_t> window(length);
  if (is_compressed()) {
    UnpackWindow(offset, window);
  } else {
    window.resize(elf_.Read(file_offset_ + offset, window));
  }
  window_start_ = offset;
  window_ = std::make_shared<const std::vector<uint8_t>>(std::move(window));
}

void DwarfSection::UnpackWindow(uint64_t offset, std::vector<uint8_t>& window) {
  uint64_t position = unpacker_ ? window_start_ + window_->size() : 0;
  if (!unpacker_) unpacker_ = std::make_unique<Unpacker>(*this);
  const size_t kept = position - std::min(position, offset);
  std::ranges::copy(Bytes(*window_).last(kept), window.begin());
  const bool has_budget = budget_.Spend(offset + window.size() - position);
  while (has_budget && position < offset) {
    const size_t skipped =
        unpacker_->Read(std::span(window).first(std::min(window.size(), offset - position)));
    if (skipped == 0) break;
    position += skipped;
  }
  window.resize(kept + (has_budget ? unpacker_->Read(std::span(window).subspan(kept)) : 0));
  if (offset + window.size() == size_ && offset == 0) unpacker_.reset();
}

uint64_t DwarfSection::ReadNumber(uint64_t offset, size_t bytes) {
  ByteReader reader(Peek(offset, bytes));
  return ReadDwarfNumber(reader, bytes);
}

std::string DwarfSection::ReadString(uint64_t offset) {
  std::string text = DwarfString(Peek(offset, kUsualDwarfStringBytes));
  if (text.empty() && ReadNumber(offset, 1) != 0) {
    text = DwarfString(Peek(offset, kMaxDwarfStringBytes));
  }
  return text;
}

uint64_t DwarfSection::SizeOfRecord(uint64_t offset) {
  ByteReader reader(Peek(offset, 12));
  uint64_t length = reader.Read<uint32_t>();
  if (length == UINT32_MAX) length = reader.Read<uint64_t>();
  const bool fits = reader.ok() && length <= size_ - offset - reader.position();
  return fits ? reader.position() + length : 0;
}

std::string DwarfString(Bytes bytes) {
  if (bytes.empty()) return {};
  return std::string(
      ByteReader(bytes.first(std::min(bytes.size(), kMaxDwarfStringBytes))).ReadString());
}

}  // namespace everflame
