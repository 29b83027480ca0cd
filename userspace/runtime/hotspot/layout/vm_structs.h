#pragma once

#include <absl/container/flat_hash_map.h>

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

#include "userspace/base/byte_reader.h"
#include "userspace/base/status.h"
#include "userspace/binary/elf/elf_file.h"
#include "userspace/process/memory.h"

namespace everflame::hotspot {

// A member of one of HotSpot's C++ classes. A default one is absent, and reads as nothing.
struct Field {
  uint64_t offset = 0;  // The address itself, if the member is static.
  uint32_t size = 0;    // 0 for an embedded object of unknown size.
  bool is_signed = false;
  bool exists = false;

  explicit operator bool() const { return exists; }

  // From a copy of the object; 0 if the field is absent or lies outside it. Signed values are
  // extended, so that they can be added to addresses.
  uint64_t In(Bytes object) const;
  // From the live object. Leave `object` out for a static member.
  std::optional<uint64_t> Read(const ProcessMemory& memory, uint64_t object = 0) const;
};

// The tables in which HotSpot describes its own layout for debuggers. Builds of one version
// differ, so everything is looked up here by name and nothing by version.
class VmStructs {
 public:
  // `bias` is the library's load address. The JVM must have run its static initialisers.
  static absl::StatusOr<VmStructs> Read(const ProcessMemory& memory, const ElfFile& libjvm,
                                        uint64_t bias);

  // The first of these that exists, each written as "Class::_member".
  Field Find(std::initializer_list<std::string_view> names) const;
  Field Find(std::string_view name) const { return Find({name}); }
  std::optional<uint64_t> SizeOf(std::string_view type) const;
  // A constant that fits an int, such as "_thread_in_Java".
  std::optional<int32_t> Constant(std::string_view name) const;

 private:
  class TableReader;
  struct Type {
    uint64_t size = 0;
    bool is_signed = false;
  };

  absl::Status ReadTypes(TableReader& reader);
  absl::Status ReadFields(TableReader& reader);
  absl::Status ReadConstants(TableReader& reader);
  Type TypeOf(std::string_view spelling) const;

  absl::flat_hash_map<std::string, Field> fields_;
  absl::flat_hash_map<std::string, Type> types_;
  absl::flat_hash_map<std::string, int32_t> constants_;
};

}  // namespace everflame::hotspot
