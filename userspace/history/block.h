#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "userspace/profile/view/unix_range.h"

namespace everflame {

class BlockFile;

// One window, or the roll-up of a run of them. Windows are numbered as they close, so what a block
// holds never depends on the clock.
struct Block {
  uint64_t windows() const { return last - first + 1; }
  int64_t length_ns() const { return end_unix_ns - start_unix_ns; }
  UnixRange time() const { return {start_unix_ns, end_unix_ns}; }

  std::string FileName() const;
  // Nothing unless FileName() would write just that.
  static std::optional<Block> FromFileName(std::string_view name);

  uint64_t first = 0;
  uint64_t last = 0;
  int64_t start_unix_ns = 0;
  int64_t end_unix_ns = 0;
  int64_t end_boot_ns = 0;  // Ages are taken on this clock, which nobody can set.
  int64_t bytes = 0;
  // Its content is in one of these.
  std::shared_ptr<const std::string> in_memory;
  std::shared_ptr<BlockFile> file;
};

// Two blocks either share no window, or one holds all of the other's. They form a forest, listed
// oldest first, with each roll-up before its parts.
using Blocks = std::vector<Block>;

inline bool ListedBefore(const Block& left, const Block& right) {
  return left.first != right.first ? left.first < right.first : left.last > right.last;
}

}  // namespace everflame
