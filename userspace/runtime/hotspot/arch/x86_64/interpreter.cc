#include "userspace/runtime/hotspot/arch/x86_64/interpreter.h"

#include <algorithm>

namespace everflame::hotspot {
namespace {

// The processor numbers its registers otherwise than DWARF does.
constexpr Register kByEncoding[] = {kRax, kRcx, kRdx, kRbx, kRsp, kRbp, kRsi, kRdi,
                                    kR8,  kR9,  kR10, kR11, kR12, kR13, kR14, kR15};

std::optional<size_t> Search(Bytes code, Bytes pattern) {
  const auto found = std::ranges::search(code, pattern);
  return found.empty() ? std::nullopt : std::optional<size_t>(found.begin() - code.begin());
}

}  // namespace

InterpreterMap InterpreterMap::Read(const Vm& vm, const StackLayout& layout) {
  constexpr uint64_t kMaxCodeBytes = 2 << 20;
  constexpr int kMaxCodelets = 1024;
  const StackLayout::Interpreter& fields = layout.interpreter;
  const uint64_t queue = fields.queue.Read(vm.memory).value_or(0);
  const uint64_t start = fields.buffer.Read(vm.memory, queue).value_or(0);
  std::vector<uint8_t> code(std::min(fields.end.Read(vm.memory, queue).value_or(0), kMaxCodeBytes));
  code.resize(vm.memory.ReadSome(start, code));

  InterpreterMap map;
  Bytes rest = code;
  for (int count = 0; count < kMaxCodelets; ++count) {
    const uint64_t size = fields.codelet_size.In(rest);
    if (size == 0 || size > rest.size()) break;
    const uint64_t address = start + (code.size() - rest.size());
    const auto description = vm.memory.ReadString(fields.codelet_description.In(rest), 96);
    if (description && description->starts_with("method entry point")) {
      map.AddMethodEntry(address, rest.first(size));
    }
    map.AddReturns(address, rest.first(size));
    rest = rest.subspan(size);
  }
  return map;
}

void InterpreterMap::Add(const Stretch& stretch) {
  if (stretches_.empty() || stretches_.back().end <= stretch.begin) stretches_.push_back(stretch);
}

void InterpreterMap::AddMethodEntry(uint64_t address, Bytes code) {
  constexpr uint8_t kBuildFrame[] = {0x50, 0x55, 0x48, 0x8b,
                                     0xec};  // push rax; push rbp; mov rbp, rsp
  // Intrinsics such as Math.sqrt never build a frame.
  const std::optional<size_t> build = Search(code, kBuildFrame);
  const uint64_t rbp_pushed = address + (build ? *build + 2 : code.size());
  Add({.begin = address, .end = rbp_pushed, .return_register = kRax});
  if (build) Add({.begin = rbp_pushed, .end = rbp_pushed + 3, .return_offset = 8});
}

// Finds `leave; pop RETURN; mov rsp, SP`, and the `jmp RETURN` that soon follows.
void InterpreterMap::AddReturns(uint64_t address, Bytes code) {
  constexpr size_t kMostBeforeJump = 64;
  for (size_t leave = 0; leave + 8 < code.size(); ++leave) {
    if (code[leave] != 0xc9) continue;
    const size_t high = code[leave + 1] == 0x41 ? 1 : 0;
    const size_t move = leave + 2 + high;
    const uint8_t pop = code[move - 1];
    if ((pop & 0xf8) != 0x58 || (code[move] & 0xfe) != 0x48 || code[move + 1] != 0x8b ||
        (code[move + 2] & 0xf8) != 0xe0) {
      continue;
    }
    const Register caller_sp = kByEncoding[(code[move] & 1) * 8 + (code[move + 2] & 7)];
    const uint8_t jump[] = {0xff, static_cast<uint8_t>(0xe0 | (pop & 7))};
    const Bytes after = code.subspan(move + 3, std::min(kMostBeforeJump, code.size() - move - 3));
    const size_t end = move + 3 + Search(after, jump).value_or(0) + 1;
    Add({address + leave + 1, address + move, Stretch::Kind::kLeaving, std::nullopt, 0, caller_sp});
    Add({address + move, address + end, Stretch::Kind::kLeaving, kByEncoding[high * 8 + (pop & 7)],
         0, caller_sp});
  }
}

const InterpreterMap::Stretch* InterpreterMap::Find(uint64_t pc) const {
  const auto found = std::ranges::upper_bound(stretches_, pc, {}, &Stretch::end);
  return found != stretches_.end() && found->begin <= pc ? &*found : nullptr;
}

}  // namespace everflame::hotspot
