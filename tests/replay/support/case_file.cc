#include "tests/replay/support/case_file.h"

#include <lzma.h>

#include <array>

#include "userspace/base/files.h"

namespace everflame::replay {
namespace {

constexpr size_t kMaxCaseBytes = 1 << 30;

// Runs an encoder or a decoder over all of `input`, and ends it.
absl::StatusOr<std::string> RunLzma(lzma_stream& stream, std::string_view input) {
  stream.next_in = reinterpret_cast<const uint8_t*>(input.data());
  stream.avail_in = input.size();
  std::string output;
  lzma_ret result = LZMA_OK;
  while (result == LZMA_OK && output.size() <= kMaxCaseBytes) {
    std::array<char, 1 << 16> chunk;
    stream.next_out = reinterpret_cast<uint8_t*>(chunk.data());
    stream.avail_out = chunk.size();
    result = lzma_code(&stream, LZMA_FINISH);
    output.append(chunk.data(), chunk.size() - stream.avail_out);
  }
  lzma_end(&stream);
  if (result != LZMA_STREAM_END) return InvalidInput("a case is damaged or larger than 1 GiB");
  return output;
}

}  // namespace

absl::StatusOr<pb::Case> LoadCase(const std::string& path) {
  ASSIGN_OR_RETURN(const std::string compressed, ReadFile(path, kMaxCaseBytes));
  lzma_stream stream{};
  if (lzma_stream_decoder(&stream, kMaxCaseBytes, 0) != LZMA_OK) return Failure("out of memory");
  ASSIGN_OR_RETURN(const std::string message, RunLzma(stream, compressed));
  pb::Case loaded;
  if (!loaded.ParseFromString(message)) return InvalidInput("{} is not a case", path);
  return loaded;
}

absl::Status SaveCase(const pb::Case& recorded, const std::string& path) {
  lzma_stream stream{};
  if (lzma_easy_encoder(&stream, 8, LZMA_CHECK_CRC32) != LZMA_OK) return Failure("out of memory");
  ASSIGN_OR_RETURN(const std::string compressed, RunLzma(stream, recorded.SerializeAsString()));
  return ReplacePrivateFileDurably(path, compressed);  // It holds a process's memory.
}

}  // namespace everflame::replay
