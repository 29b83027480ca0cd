#include "userspace/binary/go/table.h"

#include <algorithm>
#include <array>

namespace everflame {
namespace {

constexpr size_t kMaxGoNameBytes = 4096;
constexpr size_t kMaxGoValueTableBytes = 1 << 20;
constexpr size_t kMaxGoInlineDepth = 64;

// The runtime's numbers for a function's optional tables and for its flags.
constexpr uint32_t kGoInlineIndexTable = 2;
constexpr uint32_t kGoInlineTreeData = 3;
constexpr uint8_t kGoWritesStackPointerFlag = 2;

}  // namespace

struct GoTable::Function {
  // The part of the runtime's `_func` that all formats share.
  struct Fields {
    uint32_t name;
    uint32_t argument_bytes;
    uint32_t defer_return;
    uint32_t frame_sizes;
    uint32_t files;
    uint32_t lines;
    uint32_t table_count;
    uint32_t unit;
  };

  uint64_t start = 0;
  Fields fields{};
  uint8_t flags = 0;
  uint32_t inline_indexes = 0;
  std::optional<uint64_t> inline_tree;  // An ELF address.
};

struct GoTable::InlinedCall {
  uint32_t name = 0;
  uint32_t caller_pc_offset = 0;  // An instruction whose position is that of the call.
};

std::shared_ptr<const GoTable> GoTable::Open(std::shared_ptr<const ElfFile> elf) {
  const std::optional<GoLayout> layout = elf ? FindGoLayout(*elf) : std::nullopt;
  if (!layout) return nullptr;
  std::optional<AddressTable> functions = AddressTable::Open(
      *elf, layout->functions, layout->function_count, layout->format == GoFormat::kGo116);
  if (!functions) return nullptr;
  return std::shared_ptr<const GoTable>(
      new GoTable(std::move(elf), *layout, *std::move(functions)));
}

std::vector<SourceFrame> GoTable::Resolve(uint64_t elf_address) const {
  const std::optional<Function> function = FindFunction(elf_address);
  if (!function) return {};
  uint64_t pc_offset = elf_address - function->start;
  // Only this table tells where a function ends. C code that Go's linker placed has none.
  if (!ValueAt(function->fields.frame_sizes, pc_offset)) return {};

  std::vector<SourceFrame> frames;
  while (frames.size() < kMaxGoInlineDepth) {
    const std::optional<InlinedCall> call = FindInlinedCall(*function, pc_offset);
    if (!call) break;
    frames.push_back(Describe(*function, call->name, pc_offset));
    pc_offset = call->caller_pc_offset;
  }
  frames.push_back(Describe(*function, function->fields.name, pc_offset));
  if (frames.back().name.empty()) return {};
  std::erase_if(frames, [](const SourceFrame& frame) { return frame.name.empty(); });
  return frames;
}

std::optional<GoTable::FrameInfo> GoTable::FindFrame(uint64_t elf_address) const {
  const std::optional<Function> function = FindFunction(elf_address);
  if (!function) return std::nullopt;
  const auto size = ValueAt(function->fields.frame_sizes, elf_address - function->start);
  if (!size || *size < 0) return std::nullopt;
  return FrameInfo{.function = ReadName(layout_.names + function->fields.name),
                   .function_start = function->start,
                   .size = *size,
                   .writes_stack_pointer = (function->flags & kGoWritesStackPointerFlag) != 0};
}

std::optional<GoTable::Function> GoTable::FindFunction(uint64_t elf_address) const {
  const auto entry = functions_.Find(static_cast<int64_t>(elf_address - layout_.text_base));
  if (!entry) return std::nullopt;
  const bool is_wide = layout_.format == GoFormat::kGo116;
  std::array<uint8_t, 160> bytes;
  ByteReader reader(Bytes(bytes).first(elf_->Read(layout_.functions + entry->value, bytes)));
  const int64_t start = is_wide ? reader.Read<int64_t>() : reader.Read<int32_t>();

  Function function{.start = layout_.text_base + start, .fields = reader.Read<Function::Fields>()};
  if (layout_.format == GoFormat::kGo120) reader.Take(4);  // The first line.
  const auto [id, flags, padding, data_count] = reader.Read<std::array<uint8_t, 4>>();
  function.flags = flags;
  if (!reader.ok() || start != entry->key) return std::nullopt;

  ByteReader tables(reader.Take(uint64_t{function.fields.table_count} * sizeof(uint32_t)));
  tables.Take(kGoInlineIndexTable * sizeof(uint32_t));
  function.inline_indexes = tables.Read<uint32_t>();
  if (is_wide) reader.Take(reader.position() % 8);
  reader.Take(kGoInlineTreeData * (is_wide ? 8 : 4));
  const uint64_t tree = is_wide ? reader.Read<uint64_t>() : reader.Read<uint32_t>();
  if (reader.ok() && layout_.function_data_base && data_count > kGoInlineTreeData &&
      tree != (is_wide ? 0 : UINT32_MAX)) {
    function.inline_tree = *layout_.function_data_base + tree;
  }
  return function;
}

std::optional<GoTable::InlinedCall> GoTable::FindInlinedCall(const Function& function,
                                                             uint64_t pc_offset) const {
  if (!function.inline_tree) return std::nullopt;
  const int32_t index = ValueAt(function.inline_indexes, pc_offset).value_or(-1);
  if (index < 0) return std::nullopt;
  const bool is_short = layout_.format == GoFormat::kGo120;
  const uint64_t node = *function.inline_tree + static_cast<uint64_t>(index) * (is_short ? 16 : 20);
  std::array<uint8_t, sizeof(InlinedCall)> bytes;
  ByteReader reader(Bytes(bytes).first(elf_->ReadAtAddress(node + (is_short ? 4 : 12), bytes)));
  const auto call = reader.Read<InlinedCall>();

  // A later release may move the trees. Bytes that are no node must not become a name.
  std::array<uint8_t, 1> before_name{1};
  elf_->Read(layout_.names + call.name - 1, before_name);
  const std::optional<int32_t> parent = ValueAt(function.inline_indexes, call.caller_pc_offset);
  if (!reader.ok() || call.name == 0 || call.name >= layout_.unit_files - layout_.names ||
      before_name[0] != 0 || !parent || *parent >= index) {
    return std::nullopt;
  }
  return call;
}

// A table is a run of pairs: a zigzag change of the value, and for how many bytes that holds.
std::optional<int32_t> GoTable::ValueAt(uint32_t table, uint64_t pc_offset) const {
  constexpr size_t kMaxPairBytes = 10;
  if (table == 0) return std::nullopt;
  uint64_t value = -1;
  uint64_t end = 0;
  std::array<uint8_t, 512> chunk;
  for (size_t done = 0; done < kMaxGoValueTableBytes;) {
    ByteReader reader(Bytes(chunk).first(elf_->Read(layout_.pc_values + table + done, chunk)));
    do {
      const uint64_t change = reader.ReadUleb128();
      if (change == 0 && end != 0) return std::nullopt;
      value += (change >> 1) ^ -(change & 1);
      const uint64_t length = reader.ReadUleb128() * layout_.instruction_unit;
      if (!reader.ok() || length == 0) return std::nullopt;
      end += length;
      if (pc_offset < end) return static_cast<int32_t>(value);
    } while (reader.remaining() >= kMaxPairBytes);
    done += reader.position();
  }
  return std::nullopt;
}

SourceFrame GoTable::Describe(const Function& function, uint32_t name, uint64_t pc_offset) const {
  SourceFrame frame;
  frame.name = frame.system_name = ReadName(layout_.names + name);
  frame.line = std::max(0, ValueAt(function.fields.lines, pc_offset).value_or(0));
  const int32_t file = ValueAt(function.fields.files, pc_offset).value_or(-1);
  if (file < 0) return frame;
  const uint64_t slot = layout_.unit_files + (uint64_t{function.fields.unit} + file) * 4;
  std::array<uint8_t, 4> bytes;
  if (slot >= layout_.file_names || elf_->Read(slot, bytes) != bytes.size()) return frame;
  const uint64_t path = layout_.file_names + ByteReader(bytes).Read<uint32_t>();
  if (path < layout_.pc_values) frame.file = ReadName(path);
  return frame;
}

std::string GoTable::ReadName(uint64_t file_offset) const {
  std::string name;
  std::array<uint8_t, 256> chunk;
  while (name.size() < kMaxGoNameBytes) {
    const Bytes bytes = Bytes(chunk).first(elf_->Read(file_offset + name.size(), chunk));
    const auto end = std::ranges::find(bytes, 0);
    name.append(bytes.begin(), end);
    if (end != bytes.end() || bytes.empty()) break;
  }
  return name;
}

}  // namespace everflame
