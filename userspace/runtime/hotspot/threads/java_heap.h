#pragma once

#include "userspace/runtime/hotspot/layout/vm.h"

namespace everflame::hotspot {

// The characters of a Java string as UTF-8. Half a surrogate pair becomes U+FFFD.
std::string DecodeJavaString(Bytes characters, bool is_utf16);

// Follows references in the Java heap, to a thread's name or its lock. The collector moves objects
// meanwhile, so each object is checked to be what it should be.
class JavaHeap {
 public:
  // The references through which a name was found.
  struct NameTrail {
    uint64_t java_thread = 0;
    uint64_t slot = 0;  // Holds `thread`.
    uint64_t thread = 0;
    uint64_t string = 0;
  };
  struct Name {
    std::string text;
    // ZGC repairs a reference only when it is next used. Until then it may lead to another string.
    bool may_be_stale = false;
    std::optional<NameTrail> trail;  // None under ZGC, for the same reason.
  };

  struct Reference {
    uint64_t object = 0;
    bool may_be_stale = false;  // As above.
  };
  struct Header {
    uint64_t mark = 0;
    uint64_t klass = 0;
  };

  // Unavailable until the JVM has loaded its first classes. `vm` must outlive the result.
  static absl::StatusOr<JavaHeap> Open(const Vm& vm);

  std::optional<Name> ReadThreadName(uint64_t java_thread) const;
  // Whether the thread lives, and neither it nor its name has moved or been replaced.
  bool LeadsToSameName(const NameTrail& trail) const;

  std::optional<Header> ReadHeader(uint64_t object) const;
  Reference ReadField(uint64_t address) const;
  // The object that one of the JVM's own handles leads to.
  uint64_t ReadHandle(uint64_t handle) const;
  // What 32 bits stand for. 0 if references are not compressed.
  uint64_t Expand(uint32_t narrow) const { return objects_ ? objects_->Expand(narrow) : 0; }
  // What a thread has given to LockSupport.park().
  Reference ReadParkBlocker(uint64_t java_thread) const;
  // The JavaThread of a java.lang.Thread. 0 if it is virtual or has ended.
  uint64_t JavaThreadOf(uint64_t thread) const;

 private:
  // How 32 bits stand for an address.
  struct Compression {
    uint64_t base = 0;
    uint64_t shift = 0;

    uint64_t Expand(uint64_t narrow) const { return base + (narrow << (shift % 64)); }
  };

  explicit JavaHeap(const Vm& vm) : vm_(&vm) {}

  absl::Status FindFields();
  absl::Status FindEncodings();
  // Each adds the colour bits that it strips to `colors`.
  uint64_t ReadWideReference(uint64_t slot, uint64_t& colors) const;
  uint64_t ReadReference(uint64_t slot, uint64_t& colors) const;
  uint64_t DecodeClass(uint64_t word) const;
  uint64_t ClassOf(uint64_t object) const;
  bool AreBad(uint64_t colors) const;
  // The java.lang.Thread, or 0. `slot` is where the reference to it was.
  uint64_t ReadThreadObject(uint64_t java_thread, uint64_t& slot, uint64_t& colors) const;
  std::optional<std::string> ReadString(uint64_t string, uint64_t& colors) const;

  const Vm* vm_;
  uint64_t string_class_ = 0;
  uint64_t thread_object_offset_ = 0;
  uint32_t name_offset_ = 0;
  uint32_t native_thread_offset_ = 0;
  uint32_t park_blocker_offset_ = 0;
  uint32_t value_offset_ = 0;
  std::optional<uint32_t> coder_offset_;  // JDK 8 has only UTF-16.

  std::optional<Compression> objects_;
  std::optional<Compression> classes_;
  bool compact_headers_ = false;
  int compact_class_shift_ = 0;  // Where a compact header holds its class.
  uint32_t array_length_offset_ = 0;
  uint32_t array_data_offset_ = 0;
  bool colors_in_low_bits_ = false;  // Generational ZGC.
  uint64_t bad_colors_address_ = 0;  // Any ZGC.
};

}  // namespace everflame::hotspot
