#include "userspace/history/piece.h"

#include <fmt/core.h>

#include "userspace/base/text.h"

namespace everflame {

std::string Piece::FileName() const {
  return fmt::format("{:012}-{:012}-{}-{}.pb.gz", first, last, start_unix_ns, end_unix_ns);
}

std::optional<Piece> Piece::FromFileName(std::string_view name) {
  constexpr int64_t kLargest = INT64_MAX - (int64_t{1} << 60);  // Leaves room for arithmetic.
  std::string_view rest = name;
  const auto take = [&](char end) {
    const int64_t number = ParseInteger<int64_t>(TakeUntil(rest, end)).value_or(0);
    return number >= 0 && number <= kLargest ? number : 0;
  };
  Piece piece;
  piece.first = take('-');
  piece.last = take('-');
  piece.start_unix_ns = take('-');
  piece.end_unix_ns = take('.');
  if (piece.first > piece.last || piece.length_ns() < 0 || piece.FileName() != name) {
    return std::nullopt;
  }
  return piece;
}

}  // namespace everflame
