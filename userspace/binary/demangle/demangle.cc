#include "userspace/binary/demangle/demangle.h"

#include <algorithm>
#include <array>

#include "userspace/base/text.h"
#include "userspace/binary/demangle/cxx.h"
#include "userspace/binary/demangle/rust.h"

namespace everflame {
namespace {

constexpr size_t kMaxMangledBytes = 16384;
constexpr size_t kMaxDisplayBytes = 4096;

bool IsCloneKind(std::string_view word) {
  static constexpr auto kKinds = std::to_array<std::string_view>(
      {// Parts and copies that the optimiser makes, and local functions that it renames.
       "cold", "warm", "isra", "part", "__part", "constprop", "specialized", "argprom", "lto_priv",
       "localalias", "llvm", "__uniq", "cfi", "cfi_jt",
       // Coroutines and parallel loops.
       "actor", "resume", "destroy", "cleanup", "_omp_fn", "_loopfn", "simdclone",
       // Versions for kinds of CPU.
       "default", "resolver", "ifunc", "popcnt", "fma"});
  static constexpr auto kBeginnings = std::to_array<std::string_view>(
      {"__await_suspend", "omp_outlined", "arch_", "avx", "sse", "bmi"});
  return std::ranges::count(kKinds, word) > 0 || ParseInteger<uint64_t>(word) ||
         std::ranges::any_of(kBeginnings, [&](auto start) { return word.starts_with(start); });
}

std::string_view WithoutCloneSuffix(std::string_view symbol) {
  std::string_view suffixes = symbol;
  const std::string_view function = TakeUntil(suffixes, '.');
  const std::string_view kind = TakeUntil(suffixes, '.');
  // In Go, what stands before the dot is a package.
  const bool may_be_go =
      function.find('/') != std::string_view::npos ||
      (function == "main" && (kind == "resume" || kind == "destroy" || kind == "cleanup"));
  return IsCloneKind(kind) && !function.empty() && !may_be_go ? function : symbol;
}

// `_ZGVdN4v_sin` is sin for a vector of four, by the vector function ABI.
std::string_view WithoutVectorPrefix(std::string_view symbol) {
  const bool is_variant = symbol.starts_with("_ZGV") && symbol.size() > 7 && symbol[4] >= 'a' &&
                          (symbol[5] == 'N' || symbol[5] == 'M');
  const size_t end = is_variant ? symbol.find('_', 6) : std::string_view::npos;
  return end < symbol.size() - 1 ? symbol.substr(end + 1) : symbol;
}

std::optional<std::string> Demangle(std::string_view symbol) {
  if (symbol.size() > kMaxMangledBytes) return std::nullopt;
  symbol = symbol.substr(0, symbol.find('@'));  // What follows is a version.
  if (symbol.starts_with("_R")) return DemangleRustV0(symbol);
  // Rust comes first: its legacy names are also well-formed C++ names.
  std::optional<std::string> name = DemangleLegacyRust(symbol);
  return name ? name : DemangleCxx(symbol);
}

// Compilers and linkers name some functions of their own after another.
std::optional<std::string> DemangleAfterPrefix(std::string_view symbol) {
  static constexpr auto kPrefixes =
      std::to_array<std::string_view>({"_GLOBAL__", "__wrap_", "__interceptor_", "___interceptor_",
                                       "__omp_offloading_", "__device_stub_"});
  if (std::ranges::none_of(kPrefixes, [&](auto prefix) { return symbol.starts_with(prefix); })) {
    return std::nullopt;
  }
  const size_t start = std::min(symbol.find("__Z"), symbol.find("__R"));
  if (start == std::string_view::npos) return std::nullopt;
  const std::optional<std::string> name = Demangle(symbol.substr(start + 1));
  return name ? std::optional(std::string(symbol.substr(0, start + 1)) + *name) : std::nullopt;
}

}  // namespace

std::string DisplayName(std::string_view symbol) {
  // The mold linker gives symbols to its stubs.
  const bool is_stub = symbol.ends_with("$plt") || symbol.ends_with("$pltgot");
  symbol = WithoutVectorPrefix(is_stub ? symbol.substr(0, symbol.rfind('$')) : symbol);
  std::optional<std::string> name =
      IsMangled(symbol) ? Demangle(symbol) : DemangleAfterPrefix(symbol);
  if (!name || name->empty()) name = WithoutCloneSuffix(symbol);
  if (name->size() > kMaxDisplayBytes)
    name = std::string(Utf8Prefix(*name, kMaxDisplayBytes)) + "...";
  if (is_stub) *name += "@plt";
  return *std::move(name);
}

}  // namespace everflame
