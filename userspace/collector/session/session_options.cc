#include "userspace/collector/session/session_options.h"

#include "userspace/profile/names.h"

namespace everflame {

std::vector<std::string> SampleTypeNames(const SessionOptions& options) {
  std::vector<std::string> types;
  if (options.cpu) types.emplace_back(names::kCpu);
  if (options.offcpu) types.emplace_back(names::kOffCpu);
  if (options.cpu && options.offcpu) types.emplace_back(names::kWall);
  if (options.alloc) types.emplace_back(names::kAllocSpace);
  if (options.cpu) types.emplace_back(names::kSamples);
  return types;
}

}  // namespace everflame
