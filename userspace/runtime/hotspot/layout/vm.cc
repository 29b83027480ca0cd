#include "userspace/runtime/hotspot/layout/vm.h"

#include <algorithm>

#include "userspace/binary/elf/symbol_table.h"
#include "userspace/runtime/hotspot/layout/java_names.h"

namespace everflame::hotspot {

absl::StatusOr<std::unique_ptr<Vm>> Vm::Open(pid_t pid, std::shared_ptr<const ElfFile> libjvm,
                                             uint64_t bias) {
  const ProcessMemory memory(pid);
  if (!memory.Read<uint8_t>(bias + libjvm->header().e_entry)) {
    return absl::UnavailableError("the JVM's memory cannot be read");
  }
  ASSIGN_OR_RETURN(VmStructs structs, VmStructs::Read(memory, *libjvm, bias));
  return std::make_unique<Vm>(Vm{memory, std::move(libjvm), bias, std::move(structs)});
}

std::vector<uint64_t> Vm::FindLocalSymbols(std::initializer_list<std::string_view> names) const {
  std::vector<uint64_t> addresses(names.size());
  ForEachSymbol(*libjvm, SHT_SYMTAB, [&](std::string_view name, const Elf64_Sym& symbol) {
    const auto* found = std::ranges::find(names, name);
    if (found != names.end()) addresses[found - names.begin()] = bias + symbol.st_value;
  });
  return addresses;
}

std::optional<std::string> Vm::ReadSymbol(uint64_t symbol) const {
  constexpr size_t kUsualBytes = 128;
  constexpr size_t kMaxLength = 2048;
  const Field body = structs.Find({"Symbol::_body", "Symbol::_body[0]"});
  if (!body || body.offset > kUsualBytes) return std::nullopt;
  std::vector<uint8_t> bytes(kUsualBytes);
  bytes.resize(memory.ReadSome(symbol, bytes));
  const uint64_t length = structs.Find("Symbol::_length").In(bytes);
  if (length == 0 || length > kMaxLength) return std::nullopt;
  if (bytes.size() < body.offset + length) {
    bytes.resize(body.offset + length);
    if (!memory.ReadAll(symbol, bytes)) return std::nullopt;
  }
  return FromModifiedUtf8({reinterpret_cast<const char*>(bytes.data()) + body.offset, length});
}

}  // namespace everflame::hotspot
