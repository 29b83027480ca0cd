#include "userspace/runtime/hotspot/frames/methods.h"

#include <algorithm>

#include "userspace/profile/names.h"
#include "userspace/runtime/hotspot/layout/compressed_reader.h"
#include "userspace/runtime/hotspot/layout/java_names.h"

namespace everflame::hotspot {
namespace {

constexpr Field kPointer{.size = sizeof(uint64_t), .exists = true};

size_t BytesOf(const Method& method) {
  const NamedCode& code = *method.codes[0];
  return sizeof(Method) + 2 * (sizeof(code) + code.name.size() + code.file.size()) +
         method.lines.size() * sizeof(LineStart);
}

}  // namespace

std::vector<LineStart> DecodeLineTable(Bytes table, bool integers_are_shifted) {
  constexpr uint8_t kEscape = 0xff;
  CompressedReader reader(table, integers_are_shifted);
  std::vector<LineStart> lines;
  LineStart current;
  for (uint8_t byte = reader.ReadByte(); byte != 0; byte = reader.ReadByte()) {
    const uint32_t bci_step = byte == kEscape ? reader.ReadSigned() : byte >> 3;
    const uint32_t line_step = byte == kEscape ? reader.ReadSigned() : byte & 7;
    current = {static_cast<uint16_t>(current.bci + bci_step),
               static_cast<uint16_t>(current.line + line_step)};
    lines.push_back(current);
  }
  if (!reader.ok()) return {};
  std::ranges::sort(lines, {}, [](LineStart start) { return std::pair(start.bci, start.line); });
  lines.shrink_to_fit();
  return lines;
}

Frame Method::FrameAt(Execution execution, int64_t bci) {
  std::shared_ptr<const NamedCode>& code = codes.at(static_cast<size_t>(execution));
  if (!code) {
    code = std::make_shared<NamedCode>(
        execution == Execution::kInlined ? names::kJavaInlinedMapping : names::kJavaCompiledMapping,
        codes[0]->name, codes[0]->file);
  }
  const auto after =
      std::ranges::partition_point(lines, [&](LineStart start) { return start.bci <= bci; });
  return {.code = code.get(), .position = after == lines.begin() ? 0U : std::prev(after)->line};
}

std::optional<uint32_t> Method::BciOf(uint64_t bytecode_pointer) const {
  if (bytecode_pointer - bytecodes >= code_size) return std::nullopt;
  return bytecode_pointer - bytecodes;
}

const std::shared_ptr<Method>& MethodCache::Find(uint64_t address) {
  auto found = methods_.find(address);
  if (found == methods_.end()) {
    std::shared_ptr<Method> method = address % 8 == 0 && address != 0 ? Load(address) : nullptr;
    if (!method) return none_;
    bytes_ += BytesOf(*method);
    found = methods_.emplace(address, std::move(method)).first;
  }
  check_.UseUnlessQuiet(found->second->stamp);
  return found->second;
}

std::shared_ptr<Method> MethodCache::FindToKeep(uint64_t address) {
  const std::shared_ptr<Method>& method = Find(address);
  if (method) check_.UseAfresh(method->stamp);
  return method;
}

uint64_t MethodCache::PoolSlot(uint64_t pool, uint64_t index) const {
  return pool + layout_.method.pool_size + index * sizeof(uint64_t);
}

std::string MethodCache::SourceFile(uint64_t pool, uint64_t klass) const {
  const StackLayout::Method& fields = layout_.method;
  const auto index = fields.source_index_in_pool
                         ? fields.source_index_in_pool.Read(vm_.memory, pool)
                         : fields.source_index_in_class.Read(vm_.memory, klass);
  if (index.value_or(0) == 0) return {};
  return vm_.ReadSymbol(kPointer.Read(vm_.memory, PoolSlot(pool, *index)).value_or(0)).value_or("");
}

std::vector<LineStart> MethodCache::ReadLines(uint64_t const_method, Bytes header) const {
  constexpr uint64_t kHasLineTable = 1;
  constexpr uint64_t kMaxTableBytes = 32 << 10;
  const StackLayout::Method& fields = layout_.method;
  const uint64_t start = fields.const_method_size + fields.code_size.In(header);
  const uint64_t end = fields.words.In(header) * sizeof(uint64_t);
  if ((fields.flags.In(header) & kHasLineTable) == 0 || end <= start) return {};
  std::vector<uint8_t> table(std::min(end - start, kMaxTableBytes));
  table.resize(vm_.memory.ReadSome(const_method + start, table));
  return DecodeLineTable(table, layout_.integers_are_shifted);
}

std::shared_ptr<Method> MethodCache::Load(uint64_t address) const {
  const StackLayout::Method& fields = layout_.method;
  const ProcessMemory& memory = vm_.memory;
  const uint64_t const_method = fields.const_method.Read(memory, address).value_or(0);
  std::vector<uint8_t> header(fields.const_method_size);
  if (const_method == 0 || !memory.ReadAll(const_method, header)) return nullptr;
  const uint64_t pool = fields.constants.In(header);
  const uint64_t klass = fields.holder.Read(memory, pool).value_or(0);
  if (klass == 0) return nullptr;
  const uint64_t name_slot = PoolSlot(pool, fields.name_index.In(header));
  const uint64_t name_symbol = kPointer.Read(memory, name_slot).value_or(0);
  const uint64_t class_symbol = fields.class_name.Read(memory, klass).value_or(0);
  const std::optional<std::string> name = vm_.ReadSymbol(name_symbol);
  const std::optional<std::string> class_name = vm_.ReadSymbol(class_symbol);
  if (!name || !class_name) return nullptr;

  auto method = std::make_shared<Method>();
  method->bytecodes = const_method + fields.const_method_size;
  method->code_size = fields.code_size.In(header);
  method->lines = ReadLines(const_method, header);
  method->codes[0] = std::make_shared<NamedCode>(names::kJavaInterpretedMapping,
                                                 JavaClassName(*class_name) + "." + *name,
                                                 SourceFile(pool, klass));

  // Generated classes are often alike in all but their names, and land at the same addresses.
  ValidityStamp& stamp = method->stamp;
  stamp.checked_ns = check_.now_ns();
  stamp.Add(const_method, fields.constants, pool);
  stamp.Add(address, fields.const_method, const_method);
  stamp.Add(pool, fields.holder, klass);
  stamp.Add(name_slot, kPointer, name_symbol);
  stamp.Add(klass, fields.class_name, class_symbol);
  const size_t tail_size = std::min<size_t>(class_name->size(), sizeof(uint64_t));
  const Field tail{
      .offset = vm_.structs.Find("Symbol::_body").offset + class_name->size() - tail_size,
      .size = static_cast<uint32_t>(tail_size)};
  stamp.Add(class_symbol, tail, tail.Read(memory, class_symbol).value_or(0));
  return method;
}

void MethodCache::DropStale() {
  absl::erase_if(methods_, [this](const auto& item) {
    const bool stale = check_.IsStale(item.second->stamp);
    if (stale) bytes_ -= BytesOf(*item.second);
    return stale;
  });
}

void MethodCache::Clear() {
  methods_.clear();
  bytes_ = 0;
}

}  // namespace everflame::hotspot
