#include "userspace/binary/file_symbols.h"

#include <optional>

#include "userspace/base/text.h"
#include "userspace/binary/cfi/fde_index.h"
#include "userspace/binary/demangle/demangle.h"
#include "userspace/binary/dwarf/file.h"
#include "userspace/binary/dwarf/lines.h"
#include "userspace/binary/elf/debug_files.h"
#include "userspace/binary/elf/plt.h"
#include "userspace/binary/elf/symbol_table.h"
#include "userspace/binary/go/table.h"

namespace everflame {
namespace {

constexpr uint64_t kMaxLabelReach = 64 << 10;

}  // namespace

// All that ReleaseMemory drops.
class FileSymbols::Opened {
 public:
  Opened(const SymbolSources& sources, size_t max_dwarf_bytes)
      : elf_(sources.elf), file_name_(BaseName(sources.path)), go_(GoTable::Open(elf_)) {
    if (UnpackedDwarfBytes(*elf_) == 0 || SymbolTable(*elf_, SHT_SYMTAB).empty()) {
      debug_file_ = FindDebugFile(*elf_, sources.path, sources.root.get());
    }
    ChooseTables();
    ChooseDwarf(sources.root.get(), max_dwarf_bytes);
  }

  std::vector<std::vector<SourceFrame>> Resolve(std::span<const uint64_t> addresses,
                                                const SymbolSources& sources) {
    std::vector<std::vector<SourceFrame>> stacks(addresses.size());
    std::vector<uint64_t> native;
    for (size_t i = 0; i < addresses.size(); ++i) {
      if (go_) stacks[i] = go_->Resolve(addresses[i]);
      if (stacks[i].empty()) native.push_back(addresses[i]);
    }
    const std::vector<SymbolMatch> symbols = MatchSymbols(tables_, native);
    const std::vector<std::string> plt_targets = FindPltTargets(elf_, tables_, native);
    auto lines = dwarf_ ? dwarf_->Resolve(native, sources.path, sources.root.get())
                        : std::vector<std::vector<SourceFrame>>(native.size());
    size_t next = 0;
    for (std::vector<SourceFrame>& stack : stacks) {
      if (!stack.empty()) continue;
      if (const std::string& target = plt_targets[next]; !target.empty()) {
        stack = {{.name = DisplayName(target) + "@plt", .system_name = target + "@plt"}};
      } else {
        stack = ResolveNative(native[next], symbols[next], std::move(lines[next]));
      }
      ++next;
    }
    return stacks;
  }

  std::span<const SymbolTable> tables() const { return tables_; }
  uint64_t skipped_dwarf_bytes() const { return skipped_dwarf_bytes_; }

  size_t MemoryBytes() const {
    return sizeof(*this) + (dwarf_ ? dwarf_->MemoryBytes() : 0) +
           (mini_debug_info_ ? mini_debug_info_->size() : 0) + (go_ ? go_->MemoryBytes() : 0) +
           (unwind_index_ && *unwind_index_ ? (*unwind_index_)->MemoryBytes() : 0);
  }

 private:
  void ChooseTables() {
    for (const ElfFile* file : {debug_file_.get(), elf_.get()}) {
      if (file == nullptr || SymbolTable(*file, SHT_SYMTAB).empty()) continue;
      tables_.emplace_back(*file, SHT_SYMTAB);
      break;
    }
    has_full_table_ = !tables_.empty();
    if (!has_full_table_) mini_debug_info_ = OpenMiniDebugInfo(*elf_);
    if (mini_debug_info_) tables_.emplace_back(*mini_debug_info_, SHT_SYMTAB);
    tables_.emplace_back(*elf_, SHT_DYNSYM);
  }

  void ChooseDwarf(const RootDirectory* root, size_t max_bytes) {
    const auto& file = debug_file_ && UnpackedDwarfBytes(*elf_) == 0 ? debug_file_ : elf_;
    uint64_t bytes = UnpackedDwarfBytes(*file);
    // Go's own table says all that its far larger DWARF does.
    if (bytes == 0 || go_) return;
    const auto supplement = FindSupplementaryFile(*file, root);
    if (supplement) bytes += UnpackedDwarfBytes(*supplement);
    if (bytes > max_bytes) {
      skipped_dwarf_bytes_ = bytes;
      return;
    }
    dwarf_.emplace(file, supplement, max_bytes);
  }

  std::vector<SourceFrame> ResolveNative(uint64_t address, const SymbolMatch& symbol,
                                         std::vector<SourceFrame> stack) {
    if (stack.empty()) stack.emplace_back();
    // The symbol outranks DWARF, so that a function has one name with and without it.
    SourceFrame& function = stack.back();
    if (!symbol.name.empty() && (symbol.has_size || LabelReaches(symbol.start, address))) {
      if (symbol.name != last_symbol_) last_display_name_ = DisplayName(symbol.name);
      function.system_name = last_symbol_ = symbol.name;
      function.name = last_display_name_;
    } else if (function.name.empty()) {
      function.name = fmt::format("{}+{:#x}", file_name_, FunctionStart(address).value_or(address));
    }
    return stack;
  }

  // Without unwind data, only a full table can show that no other function lies between.
  bool LabelReaches(uint64_t label, uint64_t address) {
    if (const std::optional<uint64_t> start = FunctionStart(address)) return *start <= label;
    if (address == label) return true;
    return has_full_table_ && address - label < kMaxLabelReach && !FunctionStart(label);
  }

  std::optional<uint64_t> FunctionStart(uint64_t address) {
    if (!unwind_index_) unwind_index_ = FdeIndex::Open(elf_);
    return *unwind_index_ ? (*unwind_index_)->FunctionStart(address) : std::nullopt;
  }

  std::shared_ptr<const ElfFile> elf_;
  std::string file_name_;
  std::shared_ptr<const GoTable> go_;
  std::shared_ptr<const ElfFile> debug_file_;
  std::shared_ptr<const ElfFile> mini_debug_info_;
  std::vector<SymbolTable> tables_;
  bool has_full_table_ = false;
  std::optional<DwarfLines> dwarf_;
  uint64_t skipped_dwarf_bytes_ = 0;
  std::optional<std::shared_ptr<const FdeIndex>> unwind_index_;  // Opened on first use.
  std::string last_symbol_;  // Neighbouring addresses often share a function.
  std::string last_display_name_;
};

FileSymbols::FileSymbols(SymbolSources sources, size_t max_dwarf_bytes)
    : sources_(std::move(sources)), max_dwarf_bytes_(max_dwarf_bytes) {}
FileSymbols::FileSymbols(FileSymbols&&) noexcept = default;
FileSymbols& FileSymbols::operator=(FileSymbols&&) noexcept = default;
FileSymbols::~FileSymbols() = default;

std::vector<std::vector<SourceFrame>> FileSymbols::Resolve(
    std::span<const uint64_t> sorted_elf_addresses) {
  if (sorted_elf_addresses.empty()) return {};
  return Open().Resolve(sorted_elf_addresses, sources_);
}

std::vector<std::string> FileSymbols::NameVariables(
    std::span<const uint64_t> sorted_elf_addresses) {
  std::vector<std::string> names;
  if (sorted_elf_addresses.empty()) return names;
  for (const SymbolMatch& match : MatchVariables(Open().tables(), sorted_elf_addresses)) {
    names.push_back(match.name.empty() ? "" : DisplayName(match.name));
  }
  return names;
}

FileSymbols::Opened& FileSymbols::Open() {
  if (!opened_) opened_ = std::make_unique<Opened>(sources_, max_dwarf_bytes_);
  skipped_dwarf_bytes_ = std::max(skipped_dwarf_bytes_, opened_->skipped_dwarf_bytes());
  return *opened_;
}

size_t FileSymbols::MemoryBytes() const { return opened_ ? opened_->MemoryBytes() : 0; }

void FileSymbols::ReleaseMemory() { opened_.reset(); }

}  // namespace everflame
