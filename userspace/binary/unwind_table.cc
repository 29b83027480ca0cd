#include "userspace/binary/unwind_table.h"

#include <absl/hash/hash.h>

#include <utility>

#include "userspace/binary/cfi/fde_index.h"
#include "userspace/binary/cfi/program.h"
#include "userspace/binary/code_rules.h"
#include "userspace/binary/go/table.h"

namespace everflame {
namespace {

constexpr size_t kMinUnwindSlots = 16;
constexpr size_t kMaxUnwindSlots = 1 << 17;
constexpr size_t kMaxUnwindRules = 4096;

}  // namespace

UnwindTable::UnwindTable(std::shared_ptr<const ElfFile> elf)
    : elf_(std::move(elf)), go_(GoTable::Open(elf_)) {
  Clear();
}

size_t UnwindTable::MemoryBytes() const {
  return sizeof(*this) + slots_.capacity() * sizeof(uint64_t) +
         rules_.capacity() * sizeof(UnwindRule) +
         rule_by_hash_.capacity() * sizeof(decltype(rule_by_hash_)::value_type) +
         (fdes_ ? fdes_->MemoryBytes() : 0) + (go_ ? go_->MemoryBytes() : 0);
}

void UnwindTable::ReleaseMemory() {
  Clear();
  fdes_ = nullptr;
  has_opened_fdes_ = false;
}

size_t UnwindTable::WorkOut(uint64_t elf_address, Question question) {
  if (!elf_ || elf_->header().e_machine != kElfMachine) return 0;
  MakeRoom();
  const size_t answer = MakeAnswer(elf_address, question);
  const uint64_t key = KeyOf(elf_address, question);
  SlotOf(key) = key << kAnswerBits | answer;
  ++used_slots_;
  return answer;
}

size_t UnwindTable::MakeAnswer(uint64_t elf_address, Question question) {
  if (question == Question::kIsReturnAddress) return size_t{CanReturnTo(*elf_, elf_address)};
  if (question == Question::kWaiterKind) {
    const std::optional<Fde> fde = FindFde(elf_address);
    return static_cast<size_t>(fde ? KindOfWaiter(*elf_, fde->start, fde->end)
                                   : WaiterKind::kOther);
  }
  return Intern(MakeRule(elf_address, question == Question::kInterrupted));
}

std::optional<Fde> UnwindTable::FindFde(uint64_t elf_address) {
  if (!std::exchange(has_opened_fdes_, true)) fdes_ = FdeIndex::Open(elf_);
  return fdes_ ? fdes_->Find(elf_address) : std::nullopt;
}

UnwindRule UnwindTable::MakeRule(uint64_t elf_pc, bool interrupted) {
  if (go_) {
    if (auto rule = MakeGoRule(*elf_, *go_, elf_pc, interrupted)) return *std::move(rule);
  }
  if (auto rule = MatchFiberTrampoline(*elf_, elf_pc, interrupted)) return *std::move(rule);

  // A call can be a function's last instruction, so that its return address lies in the next one.
  const uint64_t address = interrupted ? elf_pc : elf_pc - 1;
  const std::optional<Fde> fde = FindFde(address);
  std::optional<UnwindRule> rule = fde ? RunCfiProgram(*fde, address) : std::nullopt;
  const bool is_switching =
      IsSwitchingStacks(*elf_, fdes_.get(), rule ? &*rule : nullptr, elf_pc, interrupted);
  if (!rule) {
    rule = MakeRuleFromCode(*elf_, elf_pc, interrupted);
  } else if (!interrupted && !rule->interrupts_caller) {
    // A signal handler returns to the very start of its trampoline.
    rule->position_offset = -1;
  }
  // The loader's last jump has no caller to lose.
  if (!is_switching || rule->kind == UnwindRule::Kind::kRoot) return *std::move(rule);
  if (!interrupted && fde) return RuleForInstallingHandler(*std::move(rule));
  return {.kind = UnwindRule::Kind::kBetweenStacks, .position_offset = rule->position_offset};
}

size_t UnwindTable::Intern(UnwindRule rule) {
  uint16_t& index = rule_by_hash_[absl::Hash<UnwindRule>()(rule)];
  if (rules_[index] != rule) {
    index = static_cast<uint16_t>(rules_.size());
    rules_.push_back(std::move(rule));
  }
  return index;
}

void UnwindTable::MakeRoom() {
  static_assert(kMaxUnwindRules <= kAnswerMask);
  const bool is_crowded = used_slots_ >= slots_.size() / 8 * 5;
  if (rules_.size() == kMaxUnwindRules || (is_crowded && slots_.size() == kMaxUnwindSlots)) {
    Clear();  // Nothing is lost: the rules are worked out again.
  } else if (is_crowded) {
    for (const uint64_t slot : std::exchange(slots_, std::vector<uint64_t>(slots_.size() * 2))) {
      if (slot != 0) SlotOf(slot >> kAnswerBits) = slot;
    }
  }
}

void UnwindTable::Clear() {
  slots_ = std::vector<uint64_t>(kMinUnwindSlots);
  used_slots_ = 0;
  rules_ = std::vector<UnwindRule>(1);
  rule_by_hash_ = decltype(rule_by_hash_)();
}

}  // namespace everflame
