#include "userspace/binary/demangle.h"

#include <algorithm>
#include <array>

#include "userspace/base/text.h"
#include "userspace/binary/demangle_cxx.h"
#include "userspace/binary/demangle_rust.h"

namespace everflame {
namespace {

constexpr size_t kMaxMangledBytes = 8192;
constexpr size_t kMaxDisplayBytes = 4096;

std::string_view WithoutCloneSuffix(std::string_view symbol) {
  static constexpr std::array<std::string_view, 9> kCloneKinds = {
      "cold",       "isra", "part",   "constprop",  "lto_priv",
      "localalias", "llvm", "__uniq", "specialized"};
  std::string_view suffixes = symbol;
  const std::string_view function = TakeUntil(suffixes, '.');
  const bool is_clone = std::ranges::count(kCloneKinds, TakeUntil(suffixes, '.')) > 0;
  return is_clone && !function.empty() ? function : symbol;
}

}  // namespace

std::string DisplayName(std::string_view symbol) {
  std::optional<std::string> name;
  if (IsMangled(symbol) && symbol.size() <= kMaxMangledBytes) {
    // Rust comes first: its legacy names are also well-formed C++ names.
    name = DemangleRust(symbol);
    if (!name) name = DemangleCxx(symbol);
  }
  if (!name || name->empty()) name = WithoutCloneSuffix(symbol);
  if (name->size() > kMaxDisplayBytes) return name->substr(0, kMaxDisplayBytes) + "...";
  return *std::move(name);
}

}  // namespace everflame
