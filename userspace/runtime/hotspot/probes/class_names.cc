#include "userspace/runtime/hotspot/probes/class_names.h"

#include "userspace/runtime/hotspot/layout/java_names.h"

namespace everflame::hotspot {

std::shared_ptr<const std::string> ClassNames::Find(const Vm& vm, uint64_t klass, uint64_t drain) {
  constexpr size_t kMaxClasses = 2048;
  if (entries_.size() == kMaxClasses && !entries_.contains(klass)) entries_.clear();
  Entry& entry = entries_[klass];
  if (std::exchange(entry.drain, drain) == drain) return entry.name;

  const std::optional<uint64_t> symbol = vm.structs.Find("Klass::_name").Read(vm.memory, klass);
  if (!symbol) return entry.name;
  const std::optional<std::string> internal_name = vm.ReadSymbol(*symbol);
  if (!internal_name) return entry.name = nullptr;
  std::string name = JavaClassName(*internal_name);
  if (!entry.name || *entry.name != name)
    entry.name = std::make_shared<std::string>(std::move(name));
  return entry.name;
}

}  // namespace everflame::hotspot
