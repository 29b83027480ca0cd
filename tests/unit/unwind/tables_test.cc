#include <dwarf.h>
#include <elfutils/libdw.h>
#include <gmock/gmock.h>
#include <unistd.h>

#include <random>

#include "tests/unit/unwind/stepper.h"
#include "userspace/binary/arch/x86_64/code_rules.h"
#include "userspace/binary/arch/x86_64/instruction.h"
#include "userspace/binary/arch/x86_64/return_trace.h"
#include "userspace/binary/arch/x86_64/stack_switch.h"
#include "userspace/binary/cfi/fde_index.h"
#include "userspace/binary/cfi/program.h"
#include "userspace/binary/go/table.h"
#include "userspace/unwind/rule_step.h"

namespace everflame {
namespace {

constexpr const char* kLibc = "/lib/x86_64-linux-gnu/libc.so.6";
constexpr const char* kLibstdcxx = "/lib/x86_64-linux-gnu/libstdc++.so.6";
constexpr const char* kPrometheus = PROMETHEUS_PROGRAM;

uint64_t RandomTextAddress(const ElfFile& elf, std::mt19937_64& random) {
  const Elf64_Shdr& text = elf.FindSection(".text")->header;
  return text.sh_addr + random() % text.sh_size;
}

const ValueRule* FindValue(const UnwindRule& rule, int target) {
  const auto found = std::ranges::find(rule.values, target, &ValueRule::target);
  return found == rule.values.end() ? nullptr : &*found;
}

void ExpectSameRule(const UnwindRule& rule, Dwarf_Frame* frame) {
  std::array<Dwarf_Op, 3> storage;
  Dwarf_Op* ops = nullptr;
  size_t count = 0;
  dwarf_frame_register(frame, kRip, storage.data(), &ops, &count);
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
    if (number == kRsp) continue;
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
  for (const char* path : {kLibc, kLibstdcxx, "/lib64/ld-linux-x86-64.so.2"}) {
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

// The compiler's tables are the oracle for what is read from the machine code alone.
TEST(RulesFromCode, AgreeWithTheCompilersTables) {
  const auto elf = OpenElf(kLibc);
  const auto index = FdeIndex::Open(elf);
  std::mt19937_64 random(2);
  int inferred = 0;
  int wrong = 0;
  constexpr int kTries = 10'000;
  for (int i = 0; i < kTries; ++i) {
    const uint64_t near = RandomTextAddress(*elf, random);
    const std::optional<Fde> fde = index->Find(near);
    if (!fde || fde->cie->is_signal_frame) continue;
    std::vector<uint8_t> code(fde->end - fde->start);
    elf->ReadAtAddress(fde->start, code);
    uint64_t pc = fde->start;
    std::optional<Instruction> instruction;
    while ((instruction = DecodeInstruction(Bytes(code).subspan(pc - fde->start))) &&
           pc + instruction->length <= near) {
      pc += instruction->length;
    }
    ASSERT_TRUE(instruction) << std::hex << pc;
    if (instruction->opcode == 0x0f1f || instruction->opcode == 0x90) continue;  // Padding.

    const UnwindRule rule = MakeRuleFromCode(*elf, pc, /*interrupted=*/true);
    const UnwindRule truth = *RunCfiProgram(*fde, pc);
    if (rule.kind != UnwindRule::Kind::kInferred || rule.cfa.number != truth.cfa.number) continue;
    ++inferred;
    wrong += rule.cfa != truth.cfa;
  }

  EXPECT_GT(inferred, kTries * 85 / 100);
  EXPECT_LT(wrong, inferred / 200);
}

// V8's bytecode handlers end like this.
TEST(RulesFromCode, RestoreAFramePointerThatIsLoadedAndNotPopped) {
  const std::vector<uint8_t> code = {0x48, 0x8b, 0x6d, 0x00,  // mov (%rbp), %rbp
                                     0x48, 0x83, 0xc4, 0x08,  // add $8, %rsp
                                     0xff, 0xe1};             // jmp *%rcx
  const auto read = [&](uint64_t address, std::span<uint8_t> out) -> size_t {
    return address == 0 ? std::ranges::copy(code, out.begin()).out - out.begin() : 0;
  };
  const std::array<uint64_t, 2> words = {0x7100, 0x1234};
  const Bytes bytes(reinterpret_cast<const uint8_t*>(words.data()), sizeof(words));
  Cursor cursor;
  cursor.registers.Set(kRsp, 0x7000);
  cursor.registers.Set(kRbp, 0x7000);

  const std::optional<UnwindRule> rule = TraceToReturn(read, 0, /*interrupted=*/true);
  ASSERT_TRUE(rule);
  EXPECT_EQ(StepByRule(*rule, {{{{0x7000, bytes}}}}, cursor), Step::kContinue);
  EXPECT_EQ(cursor.registers.pc(), 0x1234);
  EXPECT_EQ(cursor.registers.Get(kRbp), 0x7100);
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

// Damages a copy of the file more and more, and counts the rules that change. Sanitizers judge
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
