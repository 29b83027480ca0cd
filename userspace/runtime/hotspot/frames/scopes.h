#pragma once

#include "userspace/runtime/hotspot/frames/code_cache.h"

namespace everflame::hotspot {

// Reads what the compilers recorded about which methods and bytecodes their code stands for.
class ScopeReader {
 public:
  // It corrects the layout's guess at the encoding of integers.
  ScopeReader(const Vm& vm, StackLayout& layout, CodeCache& code, MethodCache& methods)
      : vm_(vm), layout_(layout), code_(code), methods_(methods) {}

  // Every Java call and safepoint has a record, at the address after its instruction.
  bool HasRecordAt(Blob& blob, uint64_t pc);

  // Appends the frames of the first record at or after `pc`, if it can be read.
  bool AppendFrames(Blob& blob, uint64_t pc, std::vector<Frame>& frames);

 private:
  struct Scope {
    uint64_t method = 0;
    int64_t bci = 0;
  };

  const Blob::ScopePoint* FirstPointFrom(Blob& blob, uint64_t pc);
  std::vector<Scope> ReadScopes(const Blob& blob, uint32_t offset, bool shifted) const;
  Blob::Inlining Decode(const Blob& blob, int32_t offset);

  const Vm& vm_;
  StackLayout& layout_;
  CodeCache& code_;
  MethodCache& methods_;
  bool encoding_confirmed_ = false;
};

}  // namespace everflame::hotspot
