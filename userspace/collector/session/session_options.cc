#include "userspace/collector/session/session_options.h"

#include "userspace/profile/names.h"
#include "userspace/profile/schema.h"

namespace everflame {

std::vector<Profile::ValueType> SampleTypes(const SessionOptions& options) {
  std::vector<Profile::ValueType> types;
  const auto add = [&](std::string_view name) { types.push_back(schema::FindType(name).value()); };
  if (options.cpu) add(names::kCpu);
  if (options.offcpu) add(names::kOffCpu);
  if (options.cpu && options.offcpu) add(names::kWall);
  for (const RuntimeType* runtime : options.runtimes) {
    for (Profile::ValueType& type : runtime->SampleTypes({options.probe_pauses, options.alloc})) {
      if (std::ranges::count(types, type) == 0) types.push_back(std::move(type));
    }
  }
  if (options.cpu) add(names::kSamples);
  if (options.offcpu) {
    add(names::kWakeup);
    add(names::kCulprit);
  }
  return types;
}

std::vector<std::string> SampleTypeNames(const SessionOptions& options) {
  std::vector<std::string> names;
  for (Profile::ValueType& type : SampleTypes(options)) names.push_back(std::move(type.name));
  return names;
}

std::vector<Profile::LabelType> LabelTypes(const SessionOptions& options) {
  std::vector<Profile::LabelType> all;
  for (const RuntimeType* runtime : options.runtimes)
    schema::AddLabelTypes(runtime->LabelTypes(), all);
  return all;
}

}  // namespace everflame
