#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "userspace/binary/elf/elf_file.h"
#include "userspace/binary/unwind_rule.h"

namespace everflame {

inline constexpr std::string_view kEndBranch = "\xf3\x0f\x1e\xfa";  // endbr64

// The machine code on both sides of one address. What cannot be read appears as zeros.
class CodeWindow {
 public:
  static constexpr int kReach = 32;
  using Content = std::array<uint8_t, 2 * kReach>;

  CodeWindow(const ElfFile& elf, uint64_t elf_address);
  explicit CodeWindow(const Content& content) : content_(content) {}

  // Whether these bytes lie at `offset` from the address.
  bool Has(int offset, std::string_view bytes) const;

  bool FollowsCall() const;
  // How far beyond the address the direct call that ends there leads.
  std::optional<int32_t> DirectCallDistance() const;
  // Directly, or with only a test of the result in between.
  bool FollowsSystemCall() const;

 private:
  Content content_{};
};

// The rule for the code that a signal handler returns to, if that is what lies here.
std::optional<UnwindRule> MatchSignalTrampoline(const CodeWindow& code, bool interrupted);

}  // namespace everflame
