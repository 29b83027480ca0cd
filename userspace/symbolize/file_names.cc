#include "userspace/symbolize/file_names.h"

#include <algorithm>
#include <utility>

namespace everflame {
namespace {

constexpr size_t kBytesPerLine = 2 * sizeof(SourceLines);

// Enters the addresses that `known` lacks, and returns them sorted.
template <typename Map>
std::vector<uint64_t> EnterUnknown(std::span<const uint64_t> addresses, Map& known) {
  std::vector<uint64_t> unknown;
  for (const uint64_t address : addresses) {
    if (known.try_emplace(address).second) unknown.push_back(address);
  }
  std::ranges::sort(unknown);
  return unknown;
}

}  // namespace

FileNames::FileNames(SymbolSources sources, size_t max_dwarf_bytes)
    : symbols_(std::move(sources), max_dwarf_bytes) {}

void FileNames::Prepare(std::span<const uint64_t> elf_addresses) {
  const std::vector<uint64_t> unknown = EnterUnknown(elf_addresses, lines_);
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
}

void FileNames::PrepareVariables(std::span<const uint64_t> elf_addresses) {
  const std::vector<uint64_t> unknown = EnterUnknown(elf_addresses, variables_);
  std::vector<std::string> names = symbols_.NameVariables(unknown);
  for (size_t i = 0; i < unknown.size(); ++i) {
    names_bytes_ += 2 * sizeof(std::string) + names[i].size();
    variables_[unknown[i]] = std::move(names[i]);
  }
}

void FileNames::Forget() {
  variables_ = decltype(variables_)();
  lines_ = decltype(lines_)();
  functions_ = decltype(functions_)();
  names_bytes_ = 0;
}

}  // namespace everflame
