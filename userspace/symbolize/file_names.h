#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>
#include <absl/container/node_hash_set.h>

#include <span>

#include "userspace/binary/file_symbols.h"

namespace everflame {

struct FunctionName {
  std::string name;
  std::string system_name;
  std::string file;

  bool operator==(const FunctionName&) const = default;
  template <typename Hash>
  friend Hash AbslHashValue(Hash hash, const FunctionName& function) {
    return Hash::combine(std::move(hash), function.name, function.system_name, function.file);
  }
};

struct SourceLine {
  const FunctionName* function = nullptr;
  int number = 0;
};
using SourceLines = absl::InlinedVector<SourceLine, 1>;  // Innermost inlined call first.

// The names of the addresses that have been sampled in one file.
class FileNames {
 public:
  FileNames(SymbolSources sources, size_t max_dwarf_bytes);

  // Looks up, in one pass over the file, the addresses that are not known yet.
  void Prepare(std::span<const uint64_t> elf_addresses);
  // For a prepared address. Valid until the next Prepare().
  const SourceLines& Find(uint64_t elf_address) const { return lines_.at(elf_address); }
  // The same two for addresses of data. The name is empty if no variable contains the address.
  void PrepareVariables(std::span<const uint64_t> elf_addresses);
  const std::string& FindVariable(uint64_t elf_address) const { return variables_.at(elf_address); }
  // The addresses must then be prepared again.
  void Forget();

  size_t NamesBytes() const { return names_bytes_; }
  FileSymbols& symbols() { return symbols_; }

 private:
  FileSymbols symbols_;
  absl::node_hash_set<FunctionName> functions_;
  absl::flat_hash_map<uint64_t, SourceLines> lines_;
  absl::flat_hash_map<uint64_t, std::string> variables_;
  size_t names_bytes_ = 0;
};

}  // namespace everflame
