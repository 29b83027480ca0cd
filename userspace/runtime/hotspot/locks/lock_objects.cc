#include "userspace/runtime/hotspot/locks/lock_objects.h"

#include "userspace/runtime/hotspot/layout/flag_table.h"
#include "userspace/runtime/hotspot/layout/java_fields.h"
#include "userspace/runtime/hotspot/threads/states.h"

namespace everflame::hotspot {
namespace {

// The lowest bits of an object's mark.
constexpr uint64_t kTagMask = 3;
constexpr uint64_t kHasMonitor = 2;
constexpr uint64_t kHasMoved = 3;

bool MayBePointer(uint64_t word) { return word % 8 == 0 && word >> 16 != 0 && word >> 56 == 0; }

}  // namespace

LockObjects::LockObjects(const Vm& vm, const JavaHeap& heap, const uint64_t& drain)
    : vm_(vm),
      heap_(heap),
      drain_(drain),
      monitor_object_(vm.structs.Find("ObjectMonitor::_object")),
      has_monitor_table_(FlagTable(vm).Find("UseObjectMonitorTable").value_or(false)) {
  const auto read = [&](std::string_view member, uint64_t object = 0) {
    return vm.structs.Find(member).Read(vm.memory, object).value_or(0);
  };
  const uint64_t region =
      read("Universe::_collectedHeap") + vm.structs.Find("CollectedHeap::_reserved").offset;
  if (const uint64_t words = read("MemRegion::_word_size", region); words != 0) {
    heap_start_ = read("MemRegion::_start", region);
    heap_bytes_ = words * sizeof(uint64_t);
  }
}

void LockObjects::ForgetIfOld() {
  constexpr size_t kMaxAddresses = 2048;
  if (std::exchange(found_in_drain_, drain_) == drain_ &&
      monitors_.size() + synchronizers_.size() < kMaxAddresses) {
    return;
  }
  monitors_.clear();
  synchronizers_.clear();
}

LockObjects::Monitor LockObjects::ReadMonitor(uint64_t address) const {
  if (!monitor_object_) return {};
  const uint64_t member = vm_.memory.Read<uint64_t>(address + monitor_object_.offset).value_or(0);
  if (!MayBePointer(member)) return {};
  // The member holds a handle from JDK 16, and the object itself before.
  const bool is_object = heap_bytes_ != UINT64_MAX && member - heap_start_ < heap_bytes_;
  const uint64_t object = is_object ? member : heap_.ReadHandle(member);
  if (!MayBePointer(object) || object - heap_start_ >= heap_bytes_) return {};
  const JavaHeap::Header header = heap_.ReadHeader(object).value_or(JavaHeap::Header());
  const bool leads_back = has_monitor_table_ ? (header.mark & kTagMask) == kHasMonitor
                                             : header.mark == (address | kHasMonitor);
  return leads_back ? Monitor{object, header.klass} : Monitor();
}

LockObjects::Monitor LockObjects::FindMonitor(uint64_t address) {
  if (!MayBePointer(address)) return {};
  ForgetIfOld();
  const auto [known, is_new] = monitors_.try_emplace(address);
  if (is_new) known->second = ReadMonitor(address);
  return known->second;
}

std::string LockObjects::NameOf(const Monitor& monitor) {
  if (monitor.object == 0) return {};
  const std::shared_ptr<const std::string> name = class_names_.Find(vm_, monitor.klass, drain_);
  if (!name) return {};
  if (*name != "java.lang.Class") return *name;
  const auto offset = vm_.structs.Find("java_lang_Class::_klass_offset").Read(vm_.memory);
  const auto klass = offset ? vm_.memory.Read<uint64_t>(monitor.object + *offset) : std::nullopt;
  const auto mirrored = klass ? class_names_.Find(vm_, *klass, drain_) : nullptr;
  return mirrored ? *mirrored + ".class" : *name;
}

std::string_view LockObjects::LockClassOf(uint64_t klass) {
  const std::shared_ptr<const std::string> name = class_names_.Find(vm_, klass, drain_);
  const std::string_view lock = name ? LockClassAround(*name) : "";
  // A StampedLock keeps its state itself.
  const bool keeps_state =
      !lock.empty() && (lock.ends_with("StampedLock") ? *name == lock : name->ends_with("Sync"));
  return keeps_state ? lock : "";
}

std::string_view LockObjects::FindSynchronizer(uint64_t object) {
  if (!MayBePointer(object) || object - heap_start_ >= heap_bytes_) return {};
  ForgetIfOld();
  const auto [known, is_new] = synchronizers_.try_emplace(object);
  if (!is_new) return known->second;
  const std::optional<JavaHeap::Header> header = heap_.ReadHeader(object);
  return known->second = header ? LockClassOf(header->klass) : "";
}

uint64_t LockObjects::ReadOwner(uint64_t synchronizer) {
  constexpr int kMaxAncestors = 6;
  const std::optional<JavaHeap::Header> header = heap_.ReadHeader(synchronizer);
  if (!header || (header->mark & kTagMask) == kHasMoved ||
      LockClassOf(header->klass).find("Reentrant") == std::string_view::npos) {
    return 0;
  }
  uint64_t klass = header->klass;
  for (int i = 0; i < kMaxAncestors && owner_offset_ == 0 && klass != 0; ++i) {
    owner_offset_ = ReadInstanceFields(vm_, klass)["exclusiveOwnerThread"];
    klass = vm_.structs.Find("Klass::_super").Read(vm_.memory, klass).value_or(0);
  }
  if (owner_offset_ == 0) return 0;
  const JavaHeap::Reference owner = heap_.ReadField(synchronizer + owner_offset_);
  return owner.object == 0 || owner.may_be_stale ? 0 : heap_.JavaThreadOf(owner.object);
}

}  // namespace everflame::hotspot
