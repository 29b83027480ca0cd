#include "userspace/runtime/hotspot/layout/flag_table.h"

#include "userspace/base/text.h"

namespace everflame::hotspot {

FlagTable::FlagTable(const Vm& vm) : memory_(vm.memory) {
  constexpr uint64_t kMaxFlags = 4096;
  constexpr uint64_t kMaxEntryBytes = 128;
  constexpr size_t kNameBytes = 32;  // Longer names are of no interest.
  const std::string type = vm.structs.SizeOf("JVMFlag") ? "JVMFlag" : "Flag";
  const auto member = [&](const char* name) { return vm.structs.Find(type + "::" + name); };
  const uint64_t stride = vm.structs.SizeOf(type).value_or(0);
  const uint64_t count = member("numFlags").Read(memory_).value_or(0);
  if (stride > kMaxEntryBytes || count > kMaxFlags) return;
  std::vector<uint8_t> table(count * stride);
  if (!memory_.ReadAll(member("flags").Read(memory_).value_or(0), table)) return;

  const Field name = member("_name");
  const Field address{.offset = member("_addr").offset, .size = sizeof(uint64_t)};
  std::vector<ProcessMemory::Range> name_ranges;
  std::vector<uint64_t> addresses;
  for (uint64_t i = 0; i < count; ++i) {
    const Bytes entry = Bytes(table).subspan(i * stride, stride);
    if (name.In(entry) == 0) break;
    name_ranges.push_back({name.In(entry), kNameBytes});
    addresses.push_back(address.In(entry));
  }
  std::vector<uint8_t> names(name_ranges.size() * kNameBytes);
  const size_t names_read = memory_.ReadRanges(name_ranges, names).value_or(0) / kNameBytes;
  for (size_t i = 0; i < names_read; ++i) {
    ByteReader reader(Bytes(names).subspan(i * kNameBytes, kNameBytes));
    addresses_[AbslView(reader.ReadString())] = addresses[i];
  }
}

std::optional<bool> FlagTable::Find(std::string_view name) const {
  const auto found = addresses_.find(AbslView(name));
  if (found == addresses_.end()) return std::nullopt;
  const std::optional<uint8_t> value = memory_.Read<uint8_t>(found->second);
  return value ? std::optional(*value != 0) : std::nullopt;
}

}  // namespace everflame::hotspot
