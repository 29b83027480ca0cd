#include "userspace/runtime/hotspot/frames/stub_names.h"

#include <array>

#include "userspace/profile/names.h"

namespace everflame::hotspot {

StubNames::StubNames(const Vm& vm) : vm_(vm) {
  const std::vector<uint64_t> addresses =
      vm.FindLocalSymbols({"_ZN12StubCodeDesc5_listE", "_ZN12StubRoutines19_cont_returnBarrierE"});
  list_address_ = addresses[0];
  barrier_address_ = addresses[1];
}

uint64_t StubNames::ReturnBarrier() {
  if (barrier_ == 0 && barrier_address_ != 0) {
    barrier_ = vm_.memory.Read<uint64_t>(barrier_address_).value_or(0);
  }
  return barrier_;
}

// New routines go to the front of the list.
void StubNames::ReadNewRoutines() {
  constexpr size_t kMaxEntries = 8192;
  const uint64_t head = vm_.memory.Read<uint64_t>(list_address_).value_or(known_head_);
  for (uint64_t entry = head; entry != known_head_ && entry != 0 && entries_read_ < kMaxEntries;
       ++entries_read_) {
    // The next entry, a group and a name; in older versions a small index; then the code's bounds.
    const auto words = vm_.memory.Read<std::array<uint64_t, 6>>(entry);
    if (!words) return;
    const auto [next, group, name, third, fourth, fifth] = *words;
    const bool has_index = fourth - third > (1 << 20);
    const uint64_t begin = has_index ? fourth : third;
    const uint64_t end = has_index ? fifth : fourth;
    if (auto text = vm_.memory.ReadString(name, 120); text && begin < end) {
      routines_.try_emplace(end, Routine{begin, std::make_shared<NamedCode>(names::kJavaStubMapping,
                                                                            *std::move(text))});
    }
    entry = next;
  }
  known_head_ = head;
}

const NamedCode* StubNames::FindKnown(uint64_t pc) const {
  const auto found = routines_.upper_bound(pc);
  return found != routines_.end() && found->second.begin <= pc ? found->second.name.get() : nullptr;
}

const NamedCode* StubNames::Find(uint64_t pc) {
  if (const NamedCode* name = FindKnown(pc); name != nullptr || list_address_ == 0) return name;
  ReadNewRoutines();
  return FindKnown(pc);
}

}  // namespace everflame::hotspot
