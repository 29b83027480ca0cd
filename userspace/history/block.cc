#include "userspace/history/block.h"

#include <fmt/core.h>

#include "userspace/base/text.h"

namespace everflame {

std::string Block::FileName() const {
  return fmt::format("{:012}-{:012}-{}-{}.pb.gz", first, last, start_unix_ns, end_unix_ns);
}

std::optional<Block> Block::FromFileName(std::string_view name) {
  constexpr int64_t kLargest = INT64_MAX - (int64_t{1} << 60);  // Leaves room for arithmetic.
  std::string_view rest = name;
  const auto take = [&](char end) {
    const int64_t number = ParseInteger<int64_t>(TakeUntil(rest, end)).value_or(0);
    return number >= 0 && number <= kLargest ? number : 0;
  };
  Block block;
  block.first = take('-');
  block.last = take('-');
  block.start_unix_ns = take('-');
  block.end_unix_ns = take('.');
  if (block.first > block.last || block.length_ns() < 0 || block.FileName() != name) {
    return std::nullopt;
  }
  return block;
}

}  // namespace everflame
