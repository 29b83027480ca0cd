// The decoders that take plain bytes from a binary for x86-64: unwind programs and machine code.
#include <array>

#include "tests/fuzz/target.h"
#include "userspace/binary/arch/x86_64/instruction.h"
#include "userspace/binary/arch/x86_64/return_trace.h"
#include "userspace/binary/cfi/program.h"
#include "userspace/runtime/hotspot/arch/x86_64/interpreter.h"
#include "userspace/runtime/hotspot/frames/frame_shape.h"
#include "userspace/unwind/dwarf_expression.h"
#include "userspace/unwind/rule_step.h"

namespace everflame::fuzz {
namespace {

using std::string_literals::operator""s;

// Every register and every word points into the stack.
struct PlainFrame {
  static constexpr uint64_t kBase = 0x7000;

  PlainFrame() {
    for (size_t i = 0; i < words.size(); ++i) words[i] = kBase + 8 * ((i + 5) % words.size());
    for (unsigned i = 0; i < kRegisterCount; ++i) cursor.registers.Set(i, kBase + 8 * i);
    stack.segments[0] = {kBase, {reinterpret_cast<const uint8_t*>(words.data()), sizeof(words)}};
  }

  std::array<uint64_t, 64> words{};
  Cursor cursor;
  StackCopy stack;
};

bool CanStepBy(const std::optional<UnwindRule>& rule) {
  PlainFrame frame;
  if (!rule) return false;
  const Registers before = frame.cursor.registers;
  if (StepByRule(*rule, frame.stack, frame.cursor) == Step::kContinue) return true;
  for (unsigned i = 0; i < kRegisterCount; ++i) {
    REQUIRE(frame.cursor.registers.Get(i) == before.Get(i));
  }
  return false;
}

// The length of a CIE's body, that body, and the body of an FDE.
bool RunCfi(std::string_view input) {
  ByteReader reader(AsBytes(input));
  const std::optional<Cie> cie = ParseCie(reader.Take(reader.Read<uint8_t>()));
  if (!cie) return false;
  const auto fde = ParseFde(reader.Take(reader.remaining()), 0x1000, std::make_shared<Cie>(*cie));
  if (!fde) return false;
  CanStepBy(RunCfiProgram(*fde, fde->start));
  return CanStepBy(RunCfiProgram(*fde, fde->end - 1));
}

Inputs CfiSeeds() {
  const std::string cie = "\x10\x01zR\0\x01\x78\x10\x01\x1b\x0c\x07\x08\x90\x01\0\0"s;
  const std::string range = "\x10\0\0\0\x40\0\0\0\0"s;
  return {cie + range + "\x41\x0e\x10\x86\x02\x43\x0d\x06\x0a\x44\x0c\x07\x08\xc6\x41\x0b",
          cie + range + "\x44\x0f\x03\x76\x78\x06\x10\x06\x02\x76\0\x16\x03\x02\x77\x08"s};
}

bool RunExpression(std::string_view input) {
  const PlainFrame frame;
  const auto evaluate = [&](std::optional<uint64_t> initial) {
    return EvaluateExpression(AsBytes(input), frame.cursor.registers, frame.stack, initial);
  };
  evaluate(std::nullopt);
  return evaluate(PlainFrame::kBase).has_value();
}

Inputs ExpressionSeeds() {
  return {"\x77\x08\x80\0\x3f\x1a\x3b\x2a\x33\x24\x22"s,  // That of a PLT.
          "\x76\x78\x06\x23\x08", "\x0e\0\0\0\0\0\0\0\x80\x09\x02\x1b\x28\x01\0\x96"s};
}

bool RunMachineCode(std::string_view input) {
  constexpr uint64_t kAddress = 0x1000;
  const Bytes code = AsBytes(input);
  if (const std::optional<Instruction> instruction = DecodeInstruction(code)) {
    REQUIRE(instruction->length > 0 && instruction->length <= code.size());
    REQUIRE(!DecodeInstruction(code.first(instruction->length - 1)));
  }
  for (const uint32_t frame_bytes : {0, 48, 1 << 22}) {
    hotspot::TraceFrameShape(code, frame_bytes, /*near_entry=*/frame_bytes == 48);
  }
  hotspot::DecodeCallBefore(code, kAddress);
  hotspot::InterpreterMap interpreter;
  interpreter.AddMethodEntry(kAddress, code);
  interpreter.AddReturns(kAddress + code.size(), code);

  const CodeReader read = [&](uint64_t address, std::span<uint8_t> out) -> size_t {
    if (address - kAddress >= input.size()) return 0;
    return input.copy(reinterpret_cast<char*>(out.data()), out.size(), address - kAddress);
  };
  CanStepBy(TraceToFrameEdge(read, kAddress));
  CanStepBy(TraceToReturn(read, kAddress, /*interrupted=*/false));
  return CanStepBy(TraceToReturn(read, kAddress, /*interrupted=*/true));
}

Inputs MachineCodeSeeds() {
  return {
      "\x55\x48\x89\xe5\x53\x48\x83\xec\x18\xe8\0\0\0\0\x74\x01\x90\x48\x83\xc4\x18\x5b\x5d\xc3"s,
      "\x48\x81\xec\0\x01\0\0\xc5\xf8\x77\x48\x8d\xa4\x24\0\x01\0\0\xeb\0\xc3"s,
      "\x48\x89\xac\x24\xff\xff\xff\x7f\xc3",  // The largest displacement.
      "\x48\x8d\x65\xf0\x5b\x41\x5c\x5d\xc3\xc9\x41\x5d\x48\x8b\xe3\x41\xff\xe5"};
}

}  // namespace

std::vector<Target> CodeTargets() {
  return {{"cfi", 20000, RunCfi, CfiSeeds},
          {"expressions", 20000, RunExpression, ExpressionSeeds},
          {"machine_code", 2000, RunMachineCode, MachineCodeSeeds}};
}

}  // namespace everflame::fuzz
