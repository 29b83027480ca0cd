#pragma once

#include <absl/container/btree_map.h>

#include "userspace/runtime/hotspot/frames/frame_shape.h"
#include "userspace/runtime/hotspot/frames/methods.h"

namespace everflame::hotspot {

// One piece of generated code, with what we have learnt about it so far.
struct Blob {
  enum class Kind : uint8_t {
    kCompiled,
    kNativeWrapper,
    kInterpreter,
    kDispatch,  // Virtual call stubs and inline caches, which build no frame.
    kAdapter,   // Moves arguments between the interpreter's convention and the compilers'.
    kStub,
  };
  struct ScopePoint {
    int32_t pc_offset = 0;
    int32_t scope = 0;
  };
  // The calls that are in progress at a ScopePoint, innermost first.
  struct Inlining {
    std::vector<Frame> frames;
    std::vector<std::shared_ptr<Method>> methods;
  };

  bool Contains(uint64_t pc) const { return pc >= code_begin && pc < end; }
  bool is_method() const { return kind == Kind::kCompiled || kind == Kind::kNativeWrapper; }

  Kind kind = Kind::kStub;
  uint32_t frame_bytes = 0;
  uint64_t code_begin = 0;
  uint64_t end = 0;
  std::shared_ptr<const NamedCode> name;  // Unless it is a method.
  ValidityStamp stamp;

  uint64_t method_address = 0;
  std::shared_ptr<Method> method;
  int64_t took_methods_ns = 0;
  uint64_t verified_entry = 0;
  uint64_t original_pc_offset = 0;
  uint64_t deopt_entry = 0;  // Outside the code before JDK 26.
  uint64_t points_begin = 0, points_end = 0, scopes = 0, metadata = 0;
  std::optional<std::vector<ScopePoint>> points;
  absl::flat_hash_map<int32_t, Inlining> inlinings;

  absl::flat_hash_map<uint32_t, FrameShape> shapes;  // By offset from `code_begin`.
  absl::flat_hash_map<uint32_t, CallSite> calls;
  size_t bytes = sizeof(Blob);
};

// Finds the blob around a program counter.
class CodeCache {
 public:
  CodeCache(const Vm& vm, const StackLayout& layout, StampCheck& check, MethodCache& methods)
      : vm_(vm), layout_(layout), check_(check), methods_(methods) {}

  // Call this once the JVM has generated its first code.
  bool LoadHeaps();
  bool Contains(uint64_t pc) const { return pc >= low_ && pc < high_; }

  // Null if there is none. The blob stays until the next Drop or Clear call.
  Blob* Find(uint64_t pc);
  CallSite CallBefore(Blob& blob, uint64_t return_address);
  FrameShape ShapeAt(Blob& blob, uint64_t pc);

  void Charge(Blob& blob, size_t bytes) {
    blob.bytes += bytes;
    bytes_ += bytes;
  }
  int64_t now_ns() const { return check_.now_ns(); }
  size_t bytes() const { return bytes_; }
  void DropReplaced();
  void DropStale();
  void Clear();

 private:
  struct Heap {
    uint64_t low = 0;
    uint64_t high = 0;
    uint64_t segment_map = 0;
    uint64_t log2_segment_size = 0;
  };

  bool AddHeap(uint64_t address);
  std::optional<uint64_t> FindBlockStart(uint64_t pc) const;
  std::unique_ptr<Blob> Load(uint64_t block);
  bool DescribeMethod(Blob& blob, uint64_t address, Bytes header);
  const std::shared_ptr<const NamedCode>& NameAt(uint64_t address);

  const Vm& vm_;
  const StackLayout& layout_;
  StampCheck& check_;
  MethodCache& methods_;
  std::vector<Heap> heaps_;
  uint64_t low_ = 0;
  uint64_t high_ = 0;
  absl::btree_map<uint64_t, std::unique_ptr<Blob>> blobs_;  // By their end.
  std::vector<std::unique_ptr<Blob>> replaced_;             // A walk may still point to them.
  absl::flat_hash_map<uint64_t, std::shared_ptr<const NamedCode>> names_;
  size_t bytes_ = 0;
};

}  // namespace everflame::hotspot
