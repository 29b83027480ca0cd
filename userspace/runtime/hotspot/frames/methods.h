#pragma once

#include <array>

#include "userspace/frames/code.h"
#include "userspace/runtime/hotspot/frames/stack_layout.h"
#include "userspace/runtime/hotspot/layout/validity_stamp.h"
#include "userspace/runtime/hotspot/layout/vm.h"

namespace everflame::hotspot {

enum class Execution : uint8_t { kInterpreted, kCompiled, kInlined };

struct LineStart {
  uint16_t bci = 0;
  uint16_t line = 0;
};

// The table that follows a method's bytecodes, ordered by bytecode index. Empty if it is damaged.
std::vector<LineStart> DecodeLineTable(Bytes table, bool integers_are_shifted);

struct Method {
  // A negative `bci` gives no line. The frame's code lives as long as this method.
  Frame FrameAt(Execution execution, int64_t bci);
  // Nothing unless the pointer lies within the bytecodes.
  std::optional<uint32_t> BciOf(uint64_t bytecode_pointer) const;

  uint64_t bytecodes = 0;
  uint32_t code_size = 0;  // 0 for a native method.
  std::vector<LineStart> lines;
  std::array<std::shared_ptr<const NamedCode>, 3> codes;  // By Execution; the first always exists.
  ValidityStamp stamp;
};

// The methods that have been on a stack, by the address of HotSpot's Method.
class MethodCache {
 public:
  MethodCache(const Vm& vm, const StackLayout& layout, StampCheck& check)
      : vm_(vm), layout_(layout), check_(check) {}

  // Null unless the address leads to a method with a proper name.
  const std::shared_ptr<Method>& Find(uint64_t address);
  std::shared_ptr<Method> FindToKeep(uint64_t address);

  void DropStale();
  size_t bytes() const { return bytes_; }
  void Clear();

 private:
  std::shared_ptr<Method> Load(uint64_t address) const;
  uint64_t PoolSlot(uint64_t pool, uint64_t index) const;
  std::string SourceFile(uint64_t pool, uint64_t klass) const;
  std::vector<LineStart> ReadLines(uint64_t const_method, Bytes header) const;

  const Vm& vm_;
  const StackLayout& layout_;
  StampCheck& check_;
  absl::flat_hash_map<uint64_t, std::shared_ptr<Method>> methods_;
  const std::shared_ptr<Method> none_;
  size_t bytes_ = 0;
};

}  // namespace everflame::hotspot
