#include "userspace/symbolize/file_names.h"

#include <algorithm>
#include <utility>

namespace everflame {
namespace {

constexpr size_t kBytesPerLine = 2 * sizeof(SourceLines);

}  // namespace

FileNames::FileNames(SymbolSources sources, size_t max_dwarf_bytes)
    : symbols_(std::move(sources), max_dwarf_bytes) {}

void FileNames::Prepare(std::span<const uint64_t> elf_addresses) {
  std::vector<uint64_t> unknown;
  for (const uint64_t address : elf_addresses) {
    if (lines_.try_emplace(address).second) unknown.push_back(address);
  }
  if (unknown.empty()) return;
  std::ranges::sort(unknown);

  std::vector<std::vector<SourceFrame>> resolved = symbols_.Resolve(unknown);
  for (size_t i = 0; i < unknown.size(); ++i) {
    SourceLines& lines = lines_[unknown[i]];
    for (SourceFrame& frame : resolved[i]) {
      const size_t text_bytes = frame.name.size() + frame.system_name.size() + frame.file.size();
      const auto [function, is_new] = functions_.insert(
          {std::move(frame.name), std::move(frame.system_name), std::move(frame.file)});
      lines.push_back({&*function, frame.line});
      names_bytes_ += kBytesPerLine + (is_new ? sizeof(FunctionName) + text_bytes : 0);
    }
  }
  if (symbols_.dwarf_too_large()) without_dwarf_.insert(unknown.begin(), unknown.end());
}

bool FileNames::LackDwarf(std::span<const uint64_t> elf_addresses) const {
  return std::ranges::any_of(elf_addresses,
                             [&](uint64_t address) { return without_dwarf_.contains(address); });
}

void FileNames::ForgetThoseWithoutDwarf() {
  for (const uint64_t address : std::exchange(without_dwarf_, {})) {
    names_bytes_ -= kBytesPerLine * lines_.extract(address).mapped().size();
  }
  symbols_ = FileSymbols(symbols_.sources(), 0);
}

}  // namespace everflame
