#include "userspace/binary/elf/symbol_table.h"

#include <absl/container/inlined_vector.h>

#include <optional>
#include <tuple>

#include "userspace/binary/elf/dynamic_segment.h"

namespace everflame {
namespace {

constexpr size_t kUsualSymbolNameBytes = 256;
constexpr size_t kMaxSymbolNameBytes = 16384;
constexpr size_t kMaxAliases = 24;
// Real symbols barely overlap, but each of a million hostile ones could cover every address.
constexpr size_t kMaxOverlapsPerAddress = 1024;

std::string_view WithoutVersion(std::string_view name) { return name.substr(0, name.find('@')); }

// Reads names through one buffer, which pays when their offsets ascend.
class NameWindow {
 public:
  NameWindow(const SymbolTable& table, size_t window_bytes)
      : table_(table), window_bytes_(window_bytes) {}

  std::string_view At(uint64_t offset) {
    if (offset >= table_.strings().sh_size) return {};
    if (const auto name = Buffered(offset)) return *name;
    for (const size_t bytes : {window_bytes_, kMaxSymbolNameBytes}) {
      Fill(offset, bytes);
      if (const auto name = Buffered(offset)) return *name;
    }
    return {};
  }

 private:
  std::optional<std::string_view> Buffered(uint64_t offset) const {
    if (offset < start_) return std::nullopt;
    const size_t end = buffer_.find('\0', offset - start_);
    if (end == std::string::npos) return std::nullopt;
    return std::string_view(buffer_).substr(0, end).substr(offset - start_);
  }

  void Fill(uint64_t offset, size_t bytes) {
    start_ = offset;
    buffer_.resize(std::min(bytes, table_.strings().sh_size - offset));
    buffer_.resize(table_.elf().Read(table_.strings().sh_offset + offset,
                                     {reinterpret_cast<uint8_t*>(buffer_.data()), buffer_.size()}));
  }

  const SymbolTable& table_;
  size_t window_bytes_;
  uint64_t start_ = 0;
  std::string buffer_;
};

struct Alias {
  const SymbolTable* table;
  uint32_t name_offset;
  bool is_local;

  bool operator==(const Alias&) const = default;
};

// The symbols that start last among those offered.
struct AliasSet {
  uint64_t start = 0;
  uint64_t end = 0;  // Of the shortest.
  absl::InlinedVector<Alias, 1> aliases;

  void Offer(uint64_t symbol_start, uint64_t symbol_end, const Alias& alias) {
    if (symbol_start < start) return;
    if (symbol_start > start) aliases.clear();
    start = symbol_start;
    end = aliases.empty() ? symbol_end : std::min(end, symbol_end);
    if (aliases.size() < kMaxAliases) {
      aliases.push_back(alias);
    } else if (!alias.is_local) {
      aliases.back() = alias;
    }
  }
};

// The name that a programmer would have written: exported, current, plain and short.
std::string BestName(const AliasSet& set) {
  std::optional<std::tuple<bool, bool, size_t, bool, size_t, std::string>> best;
  for (const Alias& alias : set.aliases) {
    NameWindow window(*alias.table, kUsualSymbolNameBytes);
    const std::string_view versioned = window.At(alias.name_offset);
    const std::string_view name = WithoutVersion(versioned);
    if (name.empty()) continue;
    const bool is_old_version = name != versioned && versioned.find("@@") == std::string::npos;
    // The vDSO's plain names would look like a second frame of the C library's function.
    auto rank =
        std::make_tuple(alias.is_local, !name.starts_with("__vdso_"), name.find_first_not_of('_'),
                        is_old_version, name.size(), std::string(name));
    if (!best || rank < *best) best = std::move(rank);
  }
  return best ? std::get<std::string>(std::move(*best)) : std::string();
}

class SymbolMatcher {
 public:
  explicit SymbolMatcher(std::span<const uint64_t> addresses)
      : addresses_(addresses),
        covering_(addresses.size()),
        preceding_(addresses.size()),
        overlaps_left_(addresses.size() * kMaxOverlapsPerAddress) {}

  void AddCode(const SymbolTable& table, const Elf64_Sym& symbol) {
    const int type = ELF64_ST_TYPE(symbol.st_info);
    if (type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE) return;
    if (symbol.st_name == 0 || symbol.st_value > addresses_.back()) return;
    const std::optional<uint64_t> code_end = table.EndOfCodeAround(symbol);
    if (!code_end) return;

    const size_t first = FirstAddressFrom(symbol.st_value);
    // A label reaches at most to the next symbol or to the end of its section.
    const uint64_t end = symbol.st_size == 0 ? *code_end : symbol.st_value + symbol.st_size;
    preceding_[first].Offer(symbol.st_value, end, AliasOf(table, symbol));
    Cover(first, table, symbol);
  }

  void AddVariable(const SymbolTable& table, const Elf64_Sym& symbol) {
    if (ELF64_ST_TYPE(symbol.st_info) != STT_OBJECT || symbol.st_name == 0 ||
        symbol.st_shndx == SHN_UNDEF || symbol.st_shndx == SHN_ABS ||
        symbol.st_value > addresses_.back()) {
      return;
    }
    Cover(FirstAddressFrom(symbol.st_value), table, symbol);
  }

  std::vector<SymbolMatch> Finish() const {
    std::vector<SymbolMatch> matches(addresses_.size());
    const AliasSet* nearest = nullptr;
    const AliasSet* previous = nullptr;
    for (size_t i = 0; i < matches.size(); ++i) {
      if (!preceding_[i].aliases.empty()) nearest = &preceding_[i];
      const bool has_size = !covering_[i].aliases.empty();
      const bool has_label = nearest != nullptr && addresses_[i] < nearest->end;
      const AliasSet* set = has_size ? &covering_[i] : has_label ? nearest : nullptr;
      if (set != nullptr) {
        const bool repeats = previous != nullptr && previous->aliases == set->aliases;
        matches[i] = {repeats ? matches[i - 1].name : BestName(*set), set->start, has_size};
      }
      previous = set;
    }
    return matches;
  }

 private:
  static Alias AliasOf(const SymbolTable& table, const Elf64_Sym& symbol) {
    return {&table, symbol.st_name, ELF64_ST_BIND(symbol.st_info) == STB_LOCAL};
  }

  void Cover(size_t i, const SymbolTable& table, const Elf64_Sym& symbol) {
    for (; i < addresses_.size() && addresses_[i] - symbol.st_value < symbol.st_size; ++i) {
      if (overlaps_left_ == 0) return;
      --overlaps_left_;
      covering_[i].Offer(symbol.st_value, symbol.st_value + symbol.st_size, AliasOf(table, symbol));
    }
  }

  // Tables are in hash order, so the branches of an ordinary binary search would be mispredicted.
  size_t FirstAddressFrom(uint64_t value) const {
    size_t first = 0;
    for (size_t count = addresses_.size(); count > 1; count -= count / 2) {
      first += static_cast<size_t>(addresses_[first + count / 2 - 1] < value) * (count / 2);
    }
    return first;
  }

  std::span<const uint64_t> addresses_;
  std::vector<AliasSet> covering_;
  // For each address, the last symbols between the address before and itself.
  std::vector<AliasSet> preceding_;
  size_t overlaps_left_;
};

template <auto Add>
std::vector<SymbolMatch> Match(std::span<const SymbolTable> tables,
                               std::span<const uint64_t> addresses) {
  if (addresses.empty()) return {};
  SymbolMatcher matcher(addresses);
  for (const SymbolTable& table : tables) {
    ForEachRecord<Elf64_Sym>(table.elf(), table.symbols(),
                             [&](const Elf64_Sym& symbol) { (matcher.*Add)(table, symbol); });
  }
  return matcher.Finish();
}

}  // namespace

SymbolTable::SymbolTable(const ElfFile& elf, uint32_t section_type) : elf_(&elf) {
  for (const ElfFile::Section& section : elf.sections()) {
    const Elf64_Shdr& header = section.header;
    if (header.sh_type != section_type || header.sh_link >= elf.sections().size()) continue;
    const Elf64_Shdr& strings = elf.sections()[header.sh_link].header;
    if (strings.sh_type != SHT_STRTAB) continue;
    symbols_ = header;
    strings_ = strings;
    return;
  }
  if (section_type != SHT_DYNSYM) return;
  const DynamicTables tables = ReadDynamicSegment(elf);
  symbols_ = tables.symbols;
  strings_ = tables.strings;
}

std::optional<uint64_t> SymbolTable::EndOfCodeAround(const Elf64_Sym& symbol) const {
  if (symbol.st_shndx == SHN_UNDEF || symbol.st_shndx >= SHN_LORESERVE) return std::nullopt;
  if (has_section()) {
    if (symbol.st_shndx >= elf_->sections().size()) return std::nullopt;
    const Elf64_Shdr& section = elf_->sections()[symbol.st_shndx].header;
    if ((section.sh_flags & SHF_EXECINSTR) == 0) return std::nullopt;
    return section.sh_addr + section.sh_size;
  }
  for (const Elf64_Phdr& segment : elf_->segments()) {
    const bool is_code = segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0;
    if (is_code && symbol.st_value - segment.p_vaddr < segment.p_filesz) {
      return segment.p_vaddr + segment.p_filesz;
    }
  }
  return std::nullopt;
}

std::string SymbolTable::NameOfSymbol(uint32_t index) const {
  Elf64_Sym symbol{};
  if (index >= symbols_.sh_size / sizeof(symbol)) return {};
  elf_->Read(symbols_.sh_offset + index * sizeof(symbol),
             {reinterpret_cast<uint8_t*>(&symbol), sizeof(symbol)});
  return std::string(WithoutVersion(NameWindow(*this, kUsualSymbolNameBytes).At(symbol.st_name)));
}

void ForEachSymbol(const ElfFile& elf, uint32_t section_type,
                   const std::function<void(std::string_view name, const Elf64_Sym&)>& visit) {
  constexpr size_t kSymbolsPerBatch = 32768;
  const SymbolTable table(elf, section_type);
  NameWindow window(table, kMaxSymbolNameBytes);
  std::vector<Elf64_Sym> batch;
  const auto flush = [&] {
    std::ranges::sort(batch, {}, &Elf64_Sym::st_name);
    for (const Elf64_Sym& symbol : batch) {
      const std::string_view name = WithoutVersion(window.At(symbol.st_name));
      if (!name.empty()) visit(name, symbol);
    }
    batch.clear();
  };
  ForEachRecord<Elf64_Sym>(elf, table.symbols(), [&](const Elf64_Sym& symbol) {
    if (symbol.st_name != 0) batch.push_back(symbol);
    if (batch.size() == kSymbolsPerBatch) flush();
  });
  flush();
}

std::vector<SymbolMatch> MatchSymbols(std::span<const SymbolTable> tables,
                                      std::span<const uint64_t> sorted_elf_addresses) {
  return Match<&SymbolMatcher::AddCode>(tables, sorted_elf_addresses);
}

std::vector<SymbolMatch> MatchVariables(std::span<const SymbolTable> tables,
                                        std::span<const uint64_t> sorted_elf_addresses) {
  return Match<&SymbolMatcher::AddVariable>(tables, sorted_elf_addresses);
}

}  // namespace everflame
