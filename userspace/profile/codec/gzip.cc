#include "userspace/profile/codec/gzip.h"

#include <absl/functional/function_ref.h>
#include <libdeflate.h>
#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <array>
#include <memory>
#include <new>

#include "userspace/base/status.h"

namespace everflame {
namespace {

constexpr int kGzipWindowBits = MAX_WBITS + 16;
constexpr int kCompressionLevel = 1;
constexpr size_t kMaxUnmeasuredBytes = 16 << 20;

using StreamGuard = std::unique_ptr<z_stream, int (*)(z_stream*)>;
using Chunk = std::array<char, 32768>;

// zlib counts in 32 bits, so input is handed over in blocks.
void Refill(z_stream& stream, std::string_view& input, Chunk& output) {
  if (stream.avail_in == 0) {
    stream.next_in = reinterpret_cast<const Bytef*>(input.data());
    stream.avail_in = static_cast<uInt>(std::min<size_t>(input.size(), 1 << 30));
    input.remove_prefix(stream.avail_in);
  }
  stream.next_out = reinterpret_cast<Bytef*>(output.data());
  stream.avail_out = static_cast<uInt>(output.size());
}

// Returns the size of the content.
absl::StatusOr<size_t> Inflate(std::string_view input, size_t max_bytes,
                               absl::FunctionRef<void(std::string_view)> consume,
                               bool all_members = true) {
  z_stream stream{};
  if (inflateInit2(&stream, kGzipWindowBits) != Z_OK) throw std::bad_alloc();
  const StreamGuard guard(&stream, inflateEnd);
  Chunk chunk;
  size_t size = 0;
  while (true) {
    Refill(stream, input, chunk);
    const int result = inflate(&stream, Z_NO_FLUSH);
    if (result == Z_BUF_ERROR) return InvalidInput("the gzip data is cut short; copy it again");
    if (result != Z_OK && result != Z_STREAM_END) {
      return InvalidInput("the gzip data is damaged; copy it again");
    }
    size += chunk.size() - stream.avail_out;
    if (size > max_bytes) {
      return InvalidInput("uncompressed, it is larger than the limit of {} MiB", max_bytes >> 20);
    }
    consume({chunk.data(), chunk.size() - stream.avail_out});
    if (result != Z_STREAM_END) continue;
    if (!all_members || (stream.avail_in == 0 && input.empty())) return size;
    inflateReset(&stream);  // A gzip file may have several members.
  }
}

}  // namespace

// libdeflate takes a third of zlib's time. It cannot stream, which reading within a limit needs.
std::string Gzip(std::string_view bytes) {
  const std::unique_ptr<libdeflate_compressor, void (*)(libdeflate_compressor*)> compressor(
      libdeflate_alloc_compressor(kCompressionLevel), libdeflate_free_compressor);
  if (!compressor) throw std::bad_alloc();
  // Most of this is never touched, and so takes no memory.
  const size_t room = libdeflate_gzip_compress_bound(compressor.get(), bytes.size());
  const auto buffer = std::make_unique_for_overwrite<char[]>(room);
  return {buffer.get(), libdeflate_gzip_compress(compressor.get(), bytes.data(), bytes.size(),
                                                 buffer.get(), room)};
}

absl::StatusOr<std::string> Gunzip(std::string_view bytes, size_t max_bytes) {
  std::string content;
  const auto keep_start = [&](std::string_view chunk) {
    if (content.size() < kMaxUnmeasuredBytes) content += chunk;
  };
  ASSIGN_OR_RETURN(const size_t size, Inflate(bytes, max_bytes, keep_start));
  if (size == content.size()) return content;

  content.clear();
  content.reserve(size);
  const auto keep_all = [&](std::string_view chunk) { content += chunk; };
  RETURN_IF_ERROR(Inflate(bytes, max_bytes, keep_all).status());
  return content;
}

absl::StatusOr<std::string> GunzipFirstMember(std::string_view bytes, size_t max_bytes) {
  std::string content;
  const auto keep = [&](std::string_view chunk) { content += chunk; };
  RETURN_IF_ERROR(Inflate(bytes, max_bytes, keep, /*all_members=*/false).status());
  return content;
}

}  // namespace everflame
