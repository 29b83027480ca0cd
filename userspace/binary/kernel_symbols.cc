#include "userspace/binary/kernel_symbols.h"

#include <algorithm>
#include <optional>

#include "userspace/base/files.h"
#include "userspace/base/text.h"

namespace everflame {
namespace {

// kallsyms gives no sizes. A longer gap than any function means that a region, such as a module,
// has ended, and its last function is given only a modest length.
constexpr uint64_t kLongestKernelFunction = 128 << 10;
constexpr uint64_t kLastFunctionOfRegion = 8 << 10;
constexpr size_t kMaxKernelNamesBytes = 64 << 20;

bool MarksEndOfText(std::string_view name) { return name == "_etext" || name == "_einittext"; }

}  // namespace

void KernelSymbols::AddLine(std::string_view line) {
  const std::string_view address_text = TakeUntil(line, ' ');
  const std::string_view type = TakeUntil(line, ' ');
  if (type != "t" && type != "T" && type != "w" && type != "W") return;
  const std::string_view name = TakeUntil(line, '\t');  // A module's name may follow.
  // These name the padding before each function.
  if (name.empty() || name.starts_with("__pfx_") || name.starts_with("__cfi_")) return;
  const std::optional<uint64_t> address = ParseInteger<uint64_t>(address_text, 16);
  if (!address || *address == 0 || names_.size() > kMaxKernelNamesBytes) return;
  symbols_.push_back(
      {*address, static_cast<uint32_t>(names_.size()), static_cast<uint32_t>(name.size())});
  names_ += name;
}

absl::StatusOr<KernelSymbols> KernelSymbols::Load(const std::string& path) {
  KernelSymbols table;
  RETURN_IF_ERROR(ForEachLine(path, [&](std::string_view line) { table.AddLine(line); }));
  if (table.symbols_.empty()) {
    return Failure(
        "{} hides the kernel's addresses; grant CAP_SYSLOG, and "
        "set the sysctl kernel.kptr_restrict to 0 or 1",
        path);
  }
  // Only modules and BPF programs are listed out of order.
  if (!std::ranges::is_sorted(table.symbols_, {}, &Symbol::address)) {
    std::ranges::sort(table.symbols_, {}, [](const Symbol& symbol) {
      return std::pair(symbol.address, symbol.name_offset);
    });
  }
  table.symbols_.shrink_to_fit();
  table.names_.shrink_to_fit();
  return table;
}

std::string_view KernelSymbols::Find(uint64_t address) const {
  const auto next = std::ranges::upper_bound(symbols_, address, {}, &Symbol::address);
  if (next == symbols_.begin()) return {};
  auto symbol = std::prev(next);
  const uint64_t start = symbol->address;
  const bool ends_region = next == symbols_.end() || next->address - start > kLongestKernelFunction;
  if (ends_region && address - start >= kLastFunctionOfRegion) return {};
  while (!MarksEndOfText(NameOf(*symbol))) {
    if (symbol == symbols_.begin() || std::prev(symbol)->address != start) return NameOf(*symbol);
    --symbol;
  }
  return {};
}

}  // namespace everflame
