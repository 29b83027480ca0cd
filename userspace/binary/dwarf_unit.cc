#include "userspace/binary/dwarf_unit.h"

#include <dwarf.h>

#include <algorithm>
#include <cstring>
#include <string>

#include "userspace/binary/demangle.h"

namespace everflame {
namespace {

constexpr int kMaxDieDepth = 128;
constexpr int kMaxRangesPerDie = 1 << 18;
constexpr size_t kMaxDieRanges = 1 << 20;
constexpr size_t kMaxDwarfStringBytes = 16384;

std::string Bounded(const char* text) {
  return text == nullptr ? std::string() : std::string(text, strnlen(text, kMaxDwarfStringBytes));
}

// Also looks in the declaration or abstract instance that the entry refers to.
std::string StringOf(Dwarf_Die& die, unsigned name) {
  Dwarf_Attribute attribute;
  return Bounded(dwarf_formstring(dwarf_attr_integrate(&die, name, &attribute)));
}

Dwarf_Word NumberOf(Dwarf_Die& die, unsigned name, Dwarf_Word otherwise) {
  Dwarf_Attribute attribute;
  Dwarf_Word value = 0;
  return dwarf_formudata(dwarf_attr(&die, name, &attribute), &value) == 0 ? value : otherwise;
}

// Stops when `visit` returns false.
template <typename Visitor>
void ForEachChild(Dwarf_Die& parent, Visitor visit) {
  Dwarf_Die child;
  if (dwarf_child(&parent, &child) != 0) return;
  while (visit(child) && dwarf_siblingof(&child, &child) == 0) {
  }
}

bool IsNamingScope(int tag) {
  return tag == DW_TAG_namespace || tag == DW_TAG_class_type || tag == DW_TAG_structure_type ||
         tag == DW_TAG_union_type || tag == DW_TAG_subprogram;
}

Dwarf_Die DeclarationOf(Dwarf_Die die) {
  for (int hops = 0; hops < 8; ++hops) {
    Dwarf_Attribute link;
    Dwarf_Die target;
    const bool links = dwarf_attr(&die, DW_AT_abstract_origin, &link) != nullptr ||
                       dwarf_attr(&die, DW_AT_specification, &link) != nullptr;
    if (!links || dwarf_formref_die(&link, &target) == nullptr) break;
    die = target;
  }
  return die;
}

// Such as "ns::Foo::". Entries do not point to their parents, so this descends from the unit.
std::string QualifierOf(Dwarf_Die& function, int depth = 0) {
  const Dwarf_Die declaration = DeclarationOf(function);
  Dwarf_Die scope = declaration;
  if (dwarf_diecu(&scope, &scope, nullptr, nullptr) == nullptr) return {};
  const int language = dwarf_srclang(&scope);
  if (language == DW_LANG_C89 || language == DW_LANG_C99 || language == DW_LANG_C11) return {};
  std::vector<Dwarf_Die> scopes;
  while (scopes.size() < kMaxDieDepth) {
    Dwarf_Die holder{};
    ForEachChild(scope, [&](Dwarf_Die& child) {
      if (child.addr <= declaration.addr) holder = child;
      return child.addr < declaration.addr;
    });
    if (holder.addr == nullptr || holder.addr == declaration.addr) break;
    scopes.push_back(scope = holder);
  }
  std::string qualifier;
  std::ranges::reverse(scopes);
  for (Dwarf_Die& outer : scopes) {
    const int tag = dwarf_tag(&outer);
    if (!IsNamingScope(tag) || qualifier.size() > kMaxDwarfStringBytes) continue;
    std::string name = StringOf(outer, DW_AT_name);
    if (name.empty()) name = tag == DW_TAG_namespace ? "(anonymous namespace)" : "(anonymous)";
    qualifier.insert(0, name + "::");
    // A method's body lies outside its class, so the scopes of its declaration count instead.
    if (tag == DW_TAG_subprogram && depth < 4) return QualifierOf(outer, depth + 1) + qualifier;
  }
  return qualifier;
}

void NameFrame(Dwarf_Die& function, SourceFrame& frame) {
  frame.system_name = StringOf(function, DW_AT_linkage_name);
  if (frame.system_name.empty()) frame.system_name = StringOf(function, DW_AT_MIPS_linkage_name);
  if (IsMangled(frame.system_name)) {
    frame.name = DisplayName(frame.system_name);
    return;
  }
  // GCC gives no linkage name to lambdas and to functions that are private to a file.
  frame.system_name = StringOf(function, DW_AT_name);
  if (!frame.system_name.empty())
    frame.name = DisplayName(QualifierOf(function) + frame.system_name);
}

}  // namespace

void DieRanges::Add(Dwarf_Die& die) {
  Dwarf_Addr base = 0;
  Dwarf_Addr start = 0;
  Dwarf_Addr end = 0;
  ptrdiff_t next = 0;
  for (int i = 0; i < kMaxRangesPerDie && ranges_.size() < kMaxDieRanges; ++i) {
    next = dwarf_ranges(&die, next, &base, &start, &end);
    if (next <= 0) return;
    // Linkers move the code that they discard to address 0 or 1.
    if (start > 1 && start < end) ranges_.push_back({start, end, dwarf_dieoffset(&die)});
  }
}

void DieRanges::Sort() {
  // Of several copies of an inline function, the linker keeps the first.
  std::ranges::sort(ranges_, {},
                    [](const Range& range) { return std::pair(range.start, ~range.die_offset); });
  ranges_.shrink_to_fit();
}

Dwarf_Off DieRanges::Find(uint64_t elf_address) const {
  auto next = std::ranges::upper_bound(ranges_, elf_address, {}, &Range::start);
  // A unit's range may enclose those of others.
  for (int tries = 0; tries < 16 && next != ranges_.begin(); ++tries) {
    if (elf_address < (--next)->end) return next->die_offset;
  }
  return 0;
}

DwarfUnit::DwarfUnit(Dwarf_Die unit) : unit_(unit) {
  IndexFunctions(unit_, 0);
  functions_.Sort();
  Dwarf_Lines* lines = nullptr;
  if (dwarf_getsrclines(&unit_, &lines, &line_count_) != 0) line_count_ = 0;
  if (dwarf_getsrcfiles(&unit_, &files_, &file_count_) != 0) file_count_ = 0;
}

void DwarfUnit::IndexFunctions(Dwarf_Die& parent, int depth) {
  ForEachChild(parent, [&](Dwarf_Die& child) {
    if (entries_left_ == 0) return false;
    --entries_left_;
    const int tag = dwarf_tag(&child);
    if (tag == DW_TAG_subprogram) {
      if (dwarf_hasattr(&child, DW_AT_declaration) != 0) return true;
      functions_.Add(child);
    }
    // GCC puts the code of a lambda inside its class, and that inside the enclosing function.
    const bool may_hold_code =
        IsNamingScope(tag) || tag == DW_TAG_lexical_block || tag == DW_TAG_module;
    if (may_hold_code && depth < kMaxDieDepth) IndexFunctions(child, depth + 1);
    return true;
  });
}

// The function and the calls inlined into it, outermost first.
std::vector<Dwarf_Die> DwarfUnit::ScopesAround(uint64_t elf_address) {
  const Dwarf_Off offset = functions_.Find(elf_address);
  Dwarf_Die scope;
  if (offset == 0 || dwarf_offdie(dwarf_cu_getdwarf(unit_.cu), offset, &scope) == nullptr)
    return {};
  std::vector<Dwarf_Die> scopes = {scope};
  for (int depth = 0; depth < kMaxDieDepth; ++depth) {
    Dwarf_Die inner{};
    ForEachChild(scope, [&](Dwarf_Die& child) {
      const int tag = dwarf_tag(&child);
      const bool is_code = tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block;
      if (is_code && dwarf_haspc(&child, elf_address) == 1) inner = child;
      return inner.addr == nullptr;
    });
    if (inner.addr == nullptr) break;
    scope = inner;
    if (dwarf_tag(&scope) == DW_TAG_inlined_subroutine) scopes.push_back(scope);
  }
  return scopes;
}

std::string DwarfUnit::FullPath(const char* path) {
  if (path == nullptr || path[0] == '/') return Bounded(path);
  const std::string directory = StringOf(unit_, DW_AT_comp_dir);
  return directory.starts_with('/') ? directory + '/' + Bounded(path) : Bounded(path);
}

SourceFrame DwarfUnit::LocateAddress(uint64_t elf_address) {
  SourceFrame frame;
  if (Dwarf_Line* line = line_count_ == 0 ? nullptr : dwarf_getsrc_die(&unit_, elf_address)) {
    frame.file = FullPath(dwarf_linesrc(line, nullptr, nullptr));
    dwarf_lineno(line, &frame.line);
  }
  return frame;
}

SourceFrame DwarfUnit::LocateCall(Dwarf_Die& inlined) {
  SourceFrame frame{.line = static_cast<int>(NumberOf(inlined, DW_AT_call_line, 0))};
  if (const Dwarf_Word file = NumberOf(inlined, DW_AT_call_file, file_count_); file < file_count_) {
    frame.file = FullPath(dwarf_filesrc(files_, file, nullptr, nullptr));
  }
  return frame;
}

std::vector<SourceFrame> DwarfUnit::Resolve(uint64_t elf_address) {
  std::vector<Dwarf_Die> scopes = ScopesAround(elf_address);
  std::vector<SourceFrame> frames = {LocateAddress(elf_address)};
  for (; scopes.size() > 1; scopes.pop_back()) {
    NameFrame(scopes.back(), frames.back());
    if (frames.back().name.empty()) frames.pop_back();
    frames.push_back(LocateCall(scopes.back()));
  }
  if (!scopes.empty()) NameFrame(scopes.back(), frames.back());
  return frames;
}

size_t DwarfUnit::MemoryBytes() const {
  constexpr size_t kBytesPerLine = 56;
  constexpr size_t kBytesPerFile = 96;
  constexpr size_t kAbbreviationBytes = 8192;
  return functions_.MemoryBytes() + line_count_ * kBytesPerLine + file_count_ * kBytesPerFile +
         kAbbreviationBytes;
}

}  // namespace everflame
