#include <dwarf.h>
#include <elfutils/libdw.h>
#include <gmock/gmock.h>
#include <unistd.h>

#include <random>

#include "tests/unit/unwind/libraries.h"
#include "tests/unit/unwind/stepper.h"
#include "userspace/binary/cfi/fde_index.h"
#include "userspace/binary/code_rules.h"
#include "userspace/binary/go/table.h"
#include "userspace/unwind/rule_step.h"

namespace everflame {
namespace {

constexpr const char* kPrometheus = PROMETHEUS_PROGRAM;

const ValueRule* FindValue(const UnwindRule& rule, int target) {
  const auto found = std::ranges::find(rule.values, target, &ValueRule::target);
  return found == rule.values.end() ? nullptr : &*found;
}

void ExpectSameRule(const UnwindRule& rule, Dwarf_Frame* frame) {
  std::array<Dwarf_Op, 3> storage;
  Dwarf_Op* ops = nullptr;
  size_t count = 0;
  dwarf_frame_register(frame, kReturnAddressRegister, storage.data(), &ops, &count);
  ASSERT_EQ(rule.kind, count == 0 ? UnwindRule::Kind::kRoot : UnwindRule::Kind::kExact);
  if (count == 0) return;

  bool is_signal_frame = false;
  dwarf_frame_info(frame, nullptr, nullptr, &is_signal_frame);
  EXPECT_EQ(rule.interrupts_caller, is_signal_frame);
  ASSERT_EQ(dwarf_frame_cfa(frame, &ops, &count), 0);
  if (ops[0].atom == DW_OP_bregx) {
    EXPECT_EQ(rule.cfa.number, ops[0].number);
    EXPECT_EQ(rule.cfa.operand, static_cast<int64_t>(ops[0].number2));
  } else {
    EXPECT_EQ(rule.Expression(rule.cfa)[0], ops[0].atom);
  }
  for (int number = 0; number < kRegisterCount; ++number) {
    if (number == kSpRegister) continue;
    dwarf_frame_register(frame, number, storage.data(), &ops, &count);
    const ValueRule* value = FindValue(rule, number);
    ASSERT_EQ(value != nullptr, count > 0) << "register " << number;
    if (value == nullptr || value->kind != ValueRule::Kind::kSavedAtOffset) continue;
    EXPECT_EQ(ops[0].atom, DW_OP_call_frame_cfa);
    EXPECT_EQ(value->operand, count == 1 ? 0 : static_cast<int64_t>(ops[1].number));
  }
}

TEST(UnwindTable, AgreesWithLibdw) {
  elf_version(EV_CURRENT);
  for (const char* path : {kLibc, kLibstdcxx, kLoader}) {
    const auto elf = OpenElf(path);
    const std::unique_ptr<Elf, int (*)(Elf*)> oracle(elf_begin(elf->fd(), ELF_C_READ, nullptr),
                                                     elf_end);
    const std::unique_ptr<Dwarf_CFI, int (*)(Dwarf_CFI*)> cfi(dwarf_getcfi_elf(oracle.get()),
                                                              dwarf_cfi_end);
    const auto index = FdeIndex::Open(elf);
    UnwindTable table(elf);
    std::mt19937_64 random(1);
    const auto overrules_cfi = [&](const UnwindRule& rule, uint64_t address) {
      return rule.kind == UnwindRule::Kind::kBetweenStacks ||
             MatchFiberTrampoline(*elf, address, /*interrupted=*/true);
    };
    int overruled = 0;
    for (int i = 0; i < 10'000 && !HasFailure(); ++i) {
      const uint64_t address = RandomTextAddress(*elf, random);
      SCOPED_TRACE(testing::Message() << path << " " << std::hex << address);
      Dwarf_Frame* frame = nullptr;
      const bool is_covered = dwarf_cfi_addrframe(cfi.get(), address, &frame) == 0;
      EXPECT_EQ(index->FunctionStart(address).has_value(), is_covered);
      const UnwindRule& rule = table.Find(address, /*interrupted=*/true);
      if (is_covered && overrules_cfi(rule, address)) {
        ++overruled;
      } else if (is_covered) {
        ExpectSameRule(rule, frame);
      }
      free(frame);
    }
    EXPECT_LE(overruled, 5) << path;  // The few bytes of longjmp and its like.
  }
}

TEST(UnwindTable, BoundsItsMemoryAndAnswersAlikeAfterForgetting) {
  const auto elf = OpenElf(kLibc);
  const uint64_t text = elf->FindSection(".text")->header.sh_addr;
  UnwindTable table(elf);
  const UnwindRule first = table.Find(text + 0x40000, /*interrupted=*/false);
  for (uint64_t offset = 0; offset < 100'000; ++offset) table.IsReturnAddress(text + offset);
  EXPECT_LT(table.MemoryBytes(), 2 << 20);
  table.ReleaseMemory();
  EXPECT_LT(table.MemoryBytes(), 1024);
  EXPECT_EQ(table.Find(text + 0x40000, /*interrupted=*/false), first);
}

TEST(GoTable, NamesAStrippedProgramWithItsInlinedCalls) {
  const auto elf = OpenElf(kPrometheus);
  const auto table = GoTable::Open(elf);
  ASSERT_TRUE(table);
  EXPECT_LT(table->MemoryBytes(), 64 << 10);
  EXPECT_THAT(table->Resolve(elf->header().e_entry), testing::IsEmpty()) << "C's _start";
  EXPECT_THAT(table->Resolve(elf->FindSection(".rodata")->header.sh_addr), testing::IsEmpty());

  // The runtime comes first. Its `lock` only ever calls `lockWithRank`, and both are inlined.
  int locks = 0;
  const uint64_t text = elf->FindSection(".text")->header.sh_addr;
  for (uint64_t address = text; address < text + (256 << 10); address += 37) {
    const std::vector<SourceFrame> frames = table->Resolve(address);
    if (frames.size() < 3 || frames[0].name != "runtime.lockWithRank") continue;
    if (frames[1].name != "runtime.lock") continue;
    ++locks;
    EXPECT_THAT(frames[0].file, testing::EndsWith("runtime/lockrank_off.go"));
    EXPECT_THAT(frames[1].file, testing::EndsWith("runtime/lock_futex.go"));
    EXPECT_EQ(frames[1].line, 48);
    EXPECT_EQ(frames.back().name, table->FindFrame(address)->function);
  }
  EXPECT_GT(locks, 10);
}

TEST(GoTable, IsAbsentFromOtherFiles) {
  EXPECT_FALSE(GoTable::Open(OpenElf(kLibc)));
  EXPECT_FALSE(UnwindTable(OpenElf(kLibc)).is_go());
  EXPECT_TRUE(UnwindTable(OpenElf(kPrometheus)).is_go());
}

// Damages a copy of the file more and more, and counts the rules that change. Sanitizers check
// the rest.
int CountRulesChangedByDamage(const char* path, const char* section_name, int bytes_per_round) {
  const auto original = OpenElf(path);
  std::vector<uint8_t> image(original->size());
  original->Read(0, image);
  const auto elf = *ElfFile::FromBytes(image);
  const Elf64_Shdr& section = elf->FindSection(section_name)->header;
  UnwindTable intact(original);
  std::mt19937_64 random(3);
  int changed = 0;
  for (int round = 0; round < 20; ++round) {
    for (int i = 0; i < bytes_per_round; ++i) {
      image[section.sh_offset + 128 + random() % (section.sh_size - 128)] = random();
    }
    EXPECT_GT(pwrite(elf->fd(), &image[section.sh_offset], section.sh_size,
                     static_cast<off_t>(section.sh_offset)),
              0);
    UnwindTable table(elf);
    const auto go = GoTable::Open(elf);
    for (int i = 0; i < 300; ++i) {
      const uint64_t address = RandomTextAddress(*elf, random);
      const UnwindRule& rule = table.Find(address, i % 2 == 0);
      changed += rule != intact.Find(address, i % 2 == 0);
      Cursor cursor;
      for (int number = 0; number < kRegisterCount; ++number) cursor.registers.Set(number, 4096);
      StepByRule(rule, {{{{0, image}}}}, cursor);
      if (go) go->Resolve(address);
    }
  }
  return changed;
}

TEST(DamagedTables, AreSurvived) {
  EXPECT_GT(CountRulesChangedByDamage(kLibc, ".eh_frame", 1000), 100);
  EXPECT_GT(CountRulesChangedByDamage(kLibc, ".eh_frame_hdr", 20), 10);
  EXPECT_GT(CountRulesChangedByDamage(kPrometheus, ".gopclntab", 20'000), 100);
}

}  // namespace
}  // namespace everflame
