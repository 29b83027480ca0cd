#include "userspace/targets/code_binding.h"

#include <algorithm>
#include <array>

#include "userspace/base/arch/machine.h"
#include "userspace/base/page.h"

namespace everflame {
namespace {

constexpr uint64_t kComparedPageBytes = 4096;
constexpr uint64_t kMaxComparedPages = 256;
constexpr uint64_t kHugePageBytes = 2 << 20;

enum class Likeness : uint8_t { kEqual, kDifferent, kUnknown };

// Whether `actual`, which lies at `address`, is `expected` but for a few breakpoints. Fresh code
// caches are filled with breakpoints, so many do not count as alike.
bool DiffersOnlyByBreakpoints(Bytes expected, Bytes actual, uint64_t address) {
  size_t breakpoint_bytes = 0;
  for (size_t i = 0; i < actual.size(); ++i) {
    if (actual[i] == expected[i]) continue;
    if (actual[i] != kBreakpointInstruction[(address + i) % kBreakpointInstruction.size()]) {
      return false;
    }
    ++breakpoint_bytes;
  }
  return breakpoint_bytes <= actual.size() / 64;
}

// Compares a range of ELF addresses with the process's memory: all of it up to 1 MiB, and evenly
// spread pages of more.
Likeness CompareRange(const ElfFile& elf, uint64_t start, uint64_t end, uint64_t bias,
                      const ProcessMemory& memory) {
  if (start >= end) return Likeness::kDifferent;
  const uint64_t step = std::max(kComparedPageBytes, (end - start) / kMaxComparedPages);
  std::array<uint8_t, kComparedPageBytes> in_file{};
  std::array<uint8_t, kComparedPageBytes> in_memory{};
  for (uint64_t done = 0; done < end - start; done += step) {
    const size_t bytes = std::min(kComparedPageBytes, end - start - done);
    const auto expected = std::span(in_file).first(bytes);
    const auto actual = std::span(in_memory).first(bytes);
    if (elf.ReadAtAddress(start + done, expected) != bytes ||
        !memory.ReadAll(start + done + bias, actual)) {
      return Likeness::kUnknown;
    }
    if (!DiffersOnlyByBreakpoints(expected, actual, start + done)) return Likeness::kDifferent;
  }
  return Likeness::kEqual;
}

// The file's code that `region` would cover.
Likeness CompareCode(const ElfFile& elf, const CodeRegion& region, const ProcessMemory& memory) {
  const uint64_t first = region.start - region.bias;
  const uint64_t last = region.end - region.bias;
  const auto code = std::ranges::find_if(elf.segments(), [&](const Elf64_Phdr& segment) {
    return segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0 && segment.p_vaddr < last &&
           first < segment.p_vaddr + segment.p_filesz;
  });
  if (code == elf.segments().end()) return Likeness::kDifferent;
  return CompareRange(elf, std::max(first, code->p_vaddr),
                      std::min(last, code->p_vaddr + code->p_filesz), region.bias, memory);
}

// The first page has the build ID, if there is one. Otherwise the code has to tell.
bool MapsOtherBytes(const ElfFile& elf, const CodeRegion& region, const ProcessMemory& memory) {
  const Elf64_Phdr* first = elf.FindSegment(PT_LOAD);
  if (elf.build_id().empty() || (first->p_flags & PF_W) != 0) {
    return CompareCode(elf, region, memory) == Likeness::kDifferent;
  }
  const uint64_t end = first->p_vaddr + std::min(first->p_filesz, kComparedPageBytes);
  return CompareRange(elf, first->p_vaddr, end, region.bias, memory) == Likeness::kDifferent;
}

// The biases that the file can have if `mapping` is one of its segments. Two may share a page.
std::vector<uint64_t> PossibleBiases(const ElfFile& elf, const Mapping& mapping) {
  std::vector<uint64_t> biases;
  for (const Elf64_Phdr& segment : elf.segments()) {
    if (segment.p_type != PT_LOAD ||
        mapping.file_offset < (segment.p_offset & ~(PageBytes() - 1)) ||
        mapping.file_offset >= segment.p_offset + segment.p_filesz) {
      continue;
    }
    biases.push_back(mapping.start - (segment.p_vaddr - segment.p_offset + mapping.file_offset));
    if (biases.size() == 4) break;
  }
  return biases;
}

// A helper rounds what it moves to whole huge pages, but no further.
bool LiesInCode(const ElfFile& elf, const CodeRegion& region) {
  return std::ranges::any_of(elf.segments(), [&](const Elf64_Phdr& segment) {
    return segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0 &&
           region.start - region.bias + kHugePageBytes > segment.p_vaddr &&
           region.end - region.bias < segment.p_vaddr + segment.p_memsz + kHugePageBytes;
  });
}

CodeBinding BindingOf(std::shared_ptr<Binary> binary, const Mapping& mapping, uint64_t bias) {
  const CodeRegion region{mapping.start, mapping.end, bias, binary->file.get(),
                          binary->table.get()};
  return {region, std::move(binary)};
}

// Programs copy their code onto anonymous memory to get huge pages, and leave it at its address.
CodeBinding BindAnonymous(const CodeBinder& binder, const Mapping& mapping, FileSources& sources) {
  CodeBinding generated{.region = {.start = mapping.start, .end = mapping.end}};
  for (const Mapping& origin : mapping.origins) {
    BinaryCache::Opened opened = binder.binaries.Open(binder.mapper, origin);
    generated.is_worth_retrying |= opened.is_worth_retrying;
    const ElfFile* elf = opened.binary->file->elf.get();
    if (elf == nullptr) continue;
    for (const uint64_t bias : PossibleBiases(*elf, origin)) {
      CodeBinding moved = BindingOf(opened.binary, mapping, bias);
      if (!LiesInCode(*elf, moved.region)) continue;
      const Likeness likeness = CompareCode(*elf, moved.region, binder.memory);
      generated.is_worth_retrying |= likeness == Likeness::kUnknown;
      if (likeness != Likeness::kEqual) continue;
      sources = std::move(opened.sources);
      return moved;
    }
  }
  return generated;
}

}  // namespace

CodeBinding CodeBinder::Bind(const Mapping& mapping, FileSources& sources) const {
  // Of shared memory, only a memfd can be a program.
  const bool may_be_elf = mapping.is_shared_memory() ? mapping.path.starts_with("/memfd:")
                                                     : mapping.has_file() || mapping.is_vdso();
  if (!may_be_elf) return BindAnonymous(*this, mapping, sources);

  BinaryCache::Opened opened = binaries.Open(mapper, mapping);
  const ElfFile* elf = opened.binary->file->elf.get();
  const uint64_t file_offset = mapping.is_vdso() ? 0 : mapping.file_offset;
  // An ELF file's data can be mapped executable, and its symbols say nothing about that.
  if (const auto address =
          elf ? elf->AddressOfMapping(file_offset, mapping.end - mapping.start) : std::nullopt) {
    CodeBinding binding = BindingOf(opened.binary, mapping, mapping.start - *address);
    // If a file of an overlay is written to, those who have mapped it keep the lower one.
    const bool may_be_newer =
        opened.is_on_overlay && opened.changed_unix_ns > process_start_unix_ns;
    if (!may_be_newer || !MapsOtherBytes(*elf, binding.region, memory)) {
      sources = std::move(opened.sources);
      return binding;
    }
  }
  CodeBinding binding =
      !elf && mapping.is_shared_memory()
          ? BindAnonymous(*this, mapping, sources)
          : BindingOf(binaries.Unreadable(mapping.path), mapping, mapping.start - file_offset);
  binding.is_worth_retrying |= opened.is_worth_retrying;
  return binding;
}

}  // namespace everflame
