#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "userspace/binary/elf/elf_file.h"
#include "userspace/binary/lock_code.h"
#include "userspace/binary/unwind_rule.h"

namespace everflame {

struct Fde;
class FdeIndex;
class GoTable;

// The unwind rules of one file, worked out only for the addresses that samples touch, so that
// memory follows the hot code and not the size of the file. For use by one thread.
class UnwindTable {
 public:
  explicit UnwindTable(std::shared_ptr<const ElfFile> elf);

  // The rule for a frame whose program counter is exact, if `interrupted`, or else a return
  // address. The reference is valid until the next call of any method that is not const.
  const UnwindRule& Find(uint64_t elf_pc, bool interrupted) {
    return rules_[Answer(elf_pc, interrupted ? Question::kInterrupted : Question::kCalling)];
  }

  // Whether a return can lead here: the address follows a call, or is a trampoline.
  bool IsReturnAddress(uint64_t elf_address) {
    return Answer(elf_address, Question::kIsReturnAddress) != 0;
  }

  // Of the function that holds the address.
  WaiterKind KindOfWaiterAt(uint64_t elf_address) {
    return static_cast<WaiterKind>(Answer(elf_address, Question::kWaiterKind));
  }

  bool is_go() const { return go_ != nullptr; }

  size_t MemoryBytes() const;
  // Forgets what was cached. The table stays usable.
  void ReleaseMemory();

 private:
  enum class Question : uint8_t { kInterrupted = 1, kCalling, kIsReturnAddress, kWaiterKind };

  // A slot packs an address, a question and its answer in one word, so that a warm frame touches
  // one cache line here. Zero marks a free slot.
  static constexpr int kAnswerBits = 14;
  static constexpr int kQuestionBits = 3;
  static constexpr int kAddressBits = 64 - kQuestionBits - kAnswerBits;
  static constexpr uint64_t kAnswerMask = (1 << kAnswerBits) - 1;

  static uint64_t KeyOf(uint64_t elf_address, Question question) {
    return elf_address << kQuestionBits | static_cast<uint64_t>(question);
  }

  uint64_t& SlotOf(uint64_t key) {
    for (size_t index = key * 0x9e3779b97f4a7c15 >> 40;; ++index) {
      uint64_t& slot = slots_[index & (slots_.size() - 1)];
      if (slot >> kAnswerBits == key || slot == 0) return slot;
    }
  }

  size_t Answer(uint64_t elf_address, Question question) {
    if (elf_address >> kAddressBits != 0) return 0;
    const uint64_t slot = SlotOf(KeyOf(elf_address, question));
    return slot != 0 ? slot & kAnswerMask : WorkOut(elf_address, question);
  }

  size_t WorkOut(uint64_t elf_address, Question question);
  size_t MakeAnswer(uint64_t elf_address, Question question);
  std::optional<Fde> FindFde(uint64_t elf_address);
  UnwindRule MakeRule(uint64_t elf_pc, bool interrupted);
  size_t Intern(UnwindRule rule);
  void MakeRoom();
  void Clear();

  std::shared_ptr<const ElfFile> elf_;
  std::shared_ptr<const GoTable> go_;
  std::shared_ptr<const FdeIndex> fdes_;
  bool has_opened_fdes_ = false;

  std::vector<uint64_t> slots_;  // A power of two of them, never all in use.
  size_t used_slots_ = 0;
  std::vector<UnwindRule> rules_;  // The first is the unknown rule.
  absl::flat_hash_map<size_t, uint16_t> rule_by_hash_;
};

}  // namespace everflame
