#pragma once

#include <map>

#include "userspace/frames/code.h"
#include "userspace/runtime/hotspot/layout/vm.h"

namespace everflame::hotspot {

// The routines within HotSpot's shared stub blobs, such as jbyte_disjoint_arraycopy. Their list is
// not exported, so a libjvm.so without a symbol table has none.
class StubNames {
 public:
  explicit StubNames(const Vm& vm);

  // Null if no routine is known there.
  const NamedCode* Find(uint64_t pc);

  // What a virtual thread's outermost thawed frame returns to; 0 if there is no such thing.
  uint64_t ReturnBarrier();

 private:
  struct Routine {
    uint64_t begin = 0;
    std::shared_ptr<const NamedCode> name;
  };

  const NamedCode* FindKnown(uint64_t pc) const;
  void ReadNewRoutines();

  const Vm& vm_;
  uint64_t list_address_ = 0;
  uint64_t barrier_address_ = 0;
  uint64_t barrier_ = 0;
  uint64_t known_head_ = 0;
  size_t entries_read_ = 0;
  std::map<uint64_t, Routine> routines_;  // By their end.
};

}  // namespace everflame::hotspot
