#include "userspace/targets/process_runtimes.h"

namespace everflame {

void ProcessRuntimes::Load(size_t type) {
  by_type_[type] = loaders_[type].second->Load(host_);
  loaded_.clear();
  for (const std::unique_ptr<Runtime>& runtime : by_type_) {
    if (runtime) loaded_.push_back(runtime.get());
  }
}

void ProcessRuntimes::Offer(const MappedCode& code) {
  for (size_t type = 0; type < by_type_.size(); ++type) {
    if (!by_type_[type] && loaders_[type].first->Recognises(code)) Load(type);
  }
}

void ProcessRuntimes::InheritFrom(const ProcessRuntimes& parent) {
  for (size_t type = 0; type < by_type_.size(); ++type) {
    if (parent.by_type_[type]) Load(type);
  }
}

std::string_view ProcessRuntimes::ProgramName() const {
  for (const Runtime* runtime : loaded_) {
    if (const std::string_view name = runtime->ProgramName(); !name.empty()) return name;
  }
  return {};
}

void ProcessRuntimes::Describe(ProcessLabels& labels) const {
  for (size_t i = 0; i < by_type_.size(); ++i) {
    const RuntimeType* type = loaders_[i].first;
    if (by_type_[i]) labels.runtimes.push_back(type);
    if (by_type_[i] && labels.runtime.empty()) labels.runtime = type->name();
    const std::optional<RuntimeType::StartUp> start_up = type->start_up();
    if (labels.naming_runtime == nullptr && start_up &&
        (by_type_[i] || labels.name == start_up->launcher)) {
      labels.naming_runtime = type;
    }
  }
  if (labels.runtime.empty()) labels.runtime = "native";
}

}  // namespace everflame
