#include "userspace/runtime/hotspot/layout/java_fields.h"

#include <array>

#include "userspace/runtime/hotspot/layout/compressed_reader.h"

namespace everflame::hotspot {
namespace {

constexpr uint32_t kStaticAccess = 0x8;

std::vector<uint8_t> ReadMetadataArray(const Vm& vm, uint64_t array, size_t element_bytes) {
  constexpr uint32_t kMaxLength = 4096;
  const uint32_t length = vm.memory.Read<uint32_t>(array).value_or(0);
  if (length > kMaxLength) return {};
  std::vector<uint8_t> bytes(length * element_bytes);
  bytes.resize(vm.memory.ReadSome(array + vm.structs.Find("Array<u1>::_data").offset, bytes));
  return bytes;
}

}  // namespace

std::vector<FieldPlace> ParseFieldTable(Bytes table, size_t count) {
  constexpr unsigned kTagBits = 2;
  std::vector<FieldPlace> fields;
  ByteReader reader(table);
  for (size_t i = 0; i < count; ++i) {
    const auto [access, name, signature, value] = reader.Read<std::array<uint16_t, 4>>();
    const uint32_t offset = reader.Read<uint32_t>() >> kTagBits;
    if (!reader.ok()) return {};
    if ((access & kStaticAccess) == 0) fields.push_back({name, offset});
  }
  return fields;
}

std::vector<FieldPlace> ParseFieldStream(Bytes stream) {
  // A field that has an initial value, a generic signature or a contention group adds a number.
  constexpr uint32_t kFlagsWithNumbers[] = {1 << 0, 1 << 2, 1 << 4};
  std::vector<FieldPlace> fields;
  CompressedReader reader(stream, /*shifted=*/true);
  const uint32_t count = reader.ReadUnsigned();
  reader.ReadUnsigned();  // The number of fields that the JVM added.
  for (uint32_t i = 0; i < count; ++i) {
    std::array<uint32_t, 5> numbers{};
    for (uint32_t& number : numbers) number = reader.ReadUnsigned();
    const auto [name, signature, offset, access, flags] = numbers;
    for (const uint32_t flag : kFlagsWithNumbers) {
      if ((flags & flag) != 0) reader.ReadUnsigned();
    }
    if (!reader.ok()) return {};
    if ((access & kStaticAccess) == 0) fields.push_back({name, offset});
  }
  return fields;
}

FieldOffsets ReadInstanceFields(const Vm& vm, uint64_t klass) {
  const auto member = [&](std::string_view name) {
    return vm.structs.Find(name).Read(vm.memory, klass).value_or(0);
  };
  const uint64_t stream = member("InstanceKlass::_fieldinfo_stream");
  const std::vector<FieldPlace> places =
      stream != 0 ? ParseFieldStream(ReadMetadataArray(vm, stream, 1))
                  : ParseFieldTable(ReadMetadataArray(vm, member("InstanceKlass::_fields"), 2),
                                    member("InstanceKlass::_java_fields_count"));
  const uint64_t pool =
      member("InstanceKlass::_constants") + vm.structs.SizeOf("ConstantPool").value_or(0);
  FieldOffsets offsets;
  for (const auto [name_index, offset] : places) {
    const auto symbol = vm.memory.Read<uint64_t>(pool + name_index * sizeof(uint64_t));
    if (const auto name = vm.ReadSymbol(symbol.value_or(0))) offsets[*name] = offset;
  }
  return offsets;
}

}  // namespace everflame::hotspot
