#include "userspace/runtime/hotspot/layout/vm_structs.h"

#include <array>
#include <bit>
#include <functional>
#include <utility>

#include "userspace/base/text.h"
#include "userspace/binary/elf/symbol_table.h"

namespace everflame::hotspot {

uint64_t Field::In(Bytes object) const {
  if (size == 0 || size > sizeof(uint64_t) || offset > object.size() ||
      object.size() - offset < size) {
    return 0;
  }
  uint64_t value = 0;
  std::memcpy(&value, object.data() + offset, size);
  const unsigned spare_bits = 64 - 8 * size;
  return is_signed ? static_cast<int64_t>(value << spare_bits) >> spare_bits : value;
}

std::optional<uint64_t> Field::Read(const ProcessMemory& memory, uint64_t object) const {
  std::array<uint8_t, sizeof(uint64_t)> bytes{};
  if (size == 0 || size > bytes.size() || !memory.ReadAll(object + offset, {bytes.data(), size})) {
    return std::nullopt;
  }
  return Field{.size = size, .is_signed = is_signed}.In(bytes);
}

// Walks the arrays, whose own layout is given by exported variables.
class VmStructs::TableReader {
 public:
  TableReader(const ProcessMemory& memory, const ElfFile& libjvm, uint64_t bias) : memory_(memory) {
    constexpr std::string_view kPrefix = "gHotSpotVM";
    ForEachSymbol(libjvm, SHT_DYNSYM, [&](std::string_view name, const Elf64_Sym& symbol) {
      if (!name.starts_with(kPrefix) || variables_.size() >= kMaxVariables) return;
      variables_[AbslView(name.substr(kPrefix.size()))] =
          memory.Read<uint64_t>(bias + symbol.st_value).value_or(0);
    });
  }

  // `kind` is "Struct", "Type", "IntConstant" or "LongConstant". An entry without a name ends it.
  absl::Status ForEachEntry(const std::string& kind, const std::string& name_column,
                            const std::function<void(const std::string&)>& visit) {
    kind_ = kind;
    const uint64_t first = variables_[kind + "s"];
    const uint64_t stride = variables_[kind + "EntryArrayStride"];
    if (first == 0 || stride == 0) return Failure("libjvm.so does not export gHotSpotVM{}s", kind);
    for (uint64_t index = 0; index < kMaxEntries; ++index) {
      entry_ = first + index * stride;
      const std::string name = Text(name_column);
      if (name.empty()) break;
      visit(name);
    }
    if (unreadable_) return absl::UnavailableError("the JVM's memory cannot be read");
    return absl::OkStatus();
  }

  template <typename T>
  T Number(const std::string& column) {
    const uint64_t address = entry_ + variables_[kind_ + "Entry" + column + "Offset"];
    std::array<uint8_t, sizeof(T)> bytes{};
    for (size_t i = 0; i < bytes.size(); ++i) bytes[i] = ByteAt(address + i);
    return std::bit_cast<T>(bytes);
  }

  std::string Text(const std::string& column) {
    std::string text;
    const auto address = Number<uint64_t>(column);
    while (address != 0 && text.size() < kMaxNameLength) {
      const auto next = static_cast<char>(ByteAt(address + text.size()));
      if (next == '\0') break;
      text += next;
    }
    return text;
  }

 private:
  static constexpr size_t kMaxVariables = 256;
  static constexpr size_t kMaxEntries = 4096;
  static constexpr size_t kMaxNameLength = 128;
  static constexpr size_t kMaxChunks = 512;
  static constexpr uint64_t kChunkBytes = 4096;  // It divides the size of any page.

  // Thousands of short strings lie on a few dozen pages.
  uint8_t ByteAt(uint64_t address) {
    auto chunk = chunks_.find(address / kChunkBytes);
    if (chunk == chunks_.end()) {
      std::vector<uint8_t> bytes(kChunkBytes);
      unreadable_ = unreadable_ || chunks_.size() >= kMaxChunks ||
                    !memory_.ReadAll(address - address % kChunkBytes, bytes);
      if (unreadable_) return 0;
      chunk = chunks_.emplace(address / kChunkBytes, std::move(bytes)).first;
    }
    return chunk->second[address % kChunkBytes];
  }

  const ProcessMemory& memory_;
  absl::flat_hash_map<std::string, uint64_t> variables_;
  absl::flat_hash_map<uint64_t, std::vector<uint8_t>> chunks_;
  std::string kind_;
  uint64_t entry_ = 0;
  bool unreadable_ = false;
};

absl::StatusOr<VmStructs> VmStructs::Read(const ProcessMemory& memory, const ElfFile& libjvm,
                                          uint64_t bias) {
  TableReader reader(memory, libjvm, bias);
  VmStructs structs;
  RETURN_IF_ERROR(structs.ReadTypes(reader));
  RETURN_IF_ERROR(structs.ReadFields(reader));
  RETURN_IF_ERROR(structs.ReadConstants(reader));
  return structs;
}

absl::Status VmStructs::ReadTypes(TableReader& reader) {
  return reader.ForEachEntry("Type", "TypeName", [&](const std::string& name) {
    types_[name] = {.size = reader.Number<uint64_t>("Size"),
                    .is_signed = reader.Number<int32_t>("IsIntegerType") != 0 &&
                                 reader.Number<int32_t>("IsUnsigned") == 0};
  });
}

absl::Status VmStructs::ReadFields(TableReader& reader) {
  return reader.ForEachEntry("Struct", "TypeName", [&](const std::string& owner) {
    const Type type = TypeOf(reader.Text("TypeString"));
    const bool is_static = reader.Number<int32_t>("IsStatic") != 0;
    fields_[owner + "::" + reader.Text("FieldName")] = {
        .offset = reader.Number<uint64_t>(is_static ? "Address" : "Offset"),
        .size = static_cast<uint32_t>(type.size),
        .is_signed = type.is_signed,
        .exists = true};
  });
}

absl::Status VmStructs::ReadConstants(TableReader& reader) {
  RETURN_IF_ERROR(reader.ForEachEntry("IntConstant", "Name", [&](const std::string& name) {
    constants_[name] = reader.Number<int32_t>("Value");
  }));
  // The shifts of an object's header are among these.
  return reader.ForEachEntry("LongConstant", "Name", [&](const std::string& name) {
    const auto value = reader.Number<int64_t>("Value");
    if (std::in_range<int32_t>(value)) constants_[name] = static_cast<int32_t>(value);
  });
}

VmStructs::Type VmStructs::TypeOf(std::string_view spelling) const {
  if (spelling.find('*') != std::string_view::npos) return {.size = sizeof(uint64_t)};
  for (const std::string_view qualifier : {"volatile ", "const "}) {
    if (spelling.starts_with(qualifier)) spelling.remove_prefix(qualifier.size());
  }
  if (const auto found = types_.find(AbslView(spelling)); found != types_.end())
    return found->second;
  // The table of types leaves out some that the table of fields uses.
  constexpr std::pair<std::string_view, Type> kBuiltIn[] = {
      {"int8_t", {1, true}},  {"signed char", {1, true}}, {"uint8_t", {1}},
      {"int16_t", {2, true}}, {"uint16_t", {2}},          {"int32_t", {4, true}},
      {"uint32_t", {4}},      {"int64_t", {8, true}},     {"uint64_t", {8}},
      {"address", {8}}};
  for (const auto& [name, type] : kBuiltIn) {
    if (name == spelling) return type;
  }
  return {};
}

Field VmStructs::Find(std::initializer_list<std::string_view> names) const {
  for (const std::string_view name : names) {
    if (const auto found = fields_.find(AbslView(name)); found != fields_.end())
      return found->second;
  }
  return {};
}

std::optional<uint64_t> VmStructs::SizeOf(std::string_view type) const {
  const auto found = types_.find(AbslView(type));
  return found == types_.end() ? std::nullopt : std::optional(found->second.size);
}

std::optional<int32_t> VmStructs::Constant(std::string_view name) const {
  const auto found = constants_.find(AbslView(name));
  return found == constants_.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace everflame::hotspot
