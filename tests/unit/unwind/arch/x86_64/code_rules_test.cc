#include "userspace/binary/code_rules.h"

#include <gtest/gtest.h>

#include "tests/unit/unwind/libraries.h"
#include "tests/unit/unwind/stepper.h"
#include "userspace/binary/arch/x86_64/instruction.h"
#include "userspace/binary/arch/x86_64/return_trace.h"
#include "userspace/binary/cfi/fde_index.h"
#include "userspace/binary/cfi/program.h"
#include "userspace/unwind/rule_step.h"

namespace everflame {
namespace {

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

}  // namespace
}  // namespace everflame
