#pragma once

#include <absl/container/flat_hash_map.h>

#include "userspace/binary/kernel_symbols.h"
#include "userspace/collector/record/raw_batch.h"
#include "userspace/profile/builder.h"
#include "userspace/symbolize/symbolizer.h"

namespace everflame {

// A location that stands for generated code without a name.
struct UnnamedLocation {
  Profile::Id location = 0;
  std::shared_ptr<const GeneratedCode> code;
  uint64_t address = 0;
};
using UnnamedLocations = absl::flat_hash_map<std::pair<const Code*, uint64_t>, UnnamedLocation>;

// Gives each frame of one RawBatch its named location in a profile.
class LocationTable {
 public:
  // `kernel_symbols` is null if the kernel hides them. Where `unnamed` is not null, unnamed
  // addresses are kept apart and listed there, so that they can be named later.
  LocationTable(ProfileBuilder& builder, Symbolizer& symbolizer,
                const KernelSymbols* kernel_symbols, UnnamedLocations* unnamed)
      : builder_(builder), symbolizer_(symbolizer), kernel_(kernel_symbols), unnamed_(unnamed) {}

  void AddAll(const RawBatch& raw);
  // The locations, leaf first, of a stack that the profile has. A null stack has none.
  std::span<const Profile::Id> Of(const StackPtr& stack) const;
  // Of a variable that the batch has. Empty if it has none.
  std::string_view NameOf(const Variable& variable) const;

 private:
  using FrameKey = std::pair<const Code*, uint64_t>;

  void AddFile(const Code& code, std::span<const uint64_t> positions,
               std::span<const uint64_t> variables);
  Profile::Id AddOther(const Frame& frame);
  Profile::Id AddUnnamed(const Frame& frame);
  Profile::Id AddMapping(std::string_view path);
  Profile::Id AddFunction(std::string_view name, std::string_view file = {});

  ProfileBuilder& builder_;
  Symbolizer& symbolizer_;
  const KernelSymbols* kernel_;
  UnnamedLocations* unnamed_;
  absl::flat_hash_map<FrameKey, Profile::Id> frames_;
  absl::flat_hash_map<const Stack*, std::vector<Profile::Id>> stacks_;
  absl::flat_hash_map<FrameKey, std::string> variables_;
};

}  // namespace everflame
