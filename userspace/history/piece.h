#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "userspace/profile/unix_range.h"

namespace everflame {

class PieceFile;

// One window, or the roll-up of a run of them. Windows are numbered as they close, so what a piece
// holds never depends on the clock.
struct Piece {
  uint64_t windows() const { return last - first + 1; }
  int64_t length_ns() const { return end_unix_ns - start_unix_ns; }
  UnixRange time() const { return {start_unix_ns, end_unix_ns}; }

  std::string FileName() const;
  // Nothing unless FileName() would write just that.
  static std::optional<Piece> FromFileName(std::string_view name);

  uint64_t first = 0;
  uint64_t last = 0;
  int64_t start_unix_ns = 0;
  int64_t end_unix_ns = 0;
  int64_t end_boot_ns = 0;  // Ages are taken on this clock, which nobody can set.
  int64_t bytes = 0;
  // Its content is in one of these.
  std::shared_ptr<const std::string> in_memory;
  std::shared_ptr<PieceFile> file;
};

// Two pieces either share no window, or one holds all of the other's. They form a forest, listed
// oldest first, with each roll-up before its parts.
using Pieces = std::vector<Piece>;

inline bool ListedBefore(const Piece& left, const Piece& right) {
  return left.first != right.first ? left.first < right.first : left.last > right.last;
}

}  // namespace everflame
