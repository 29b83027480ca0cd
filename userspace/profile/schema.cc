#include "userspace/profile/schema.h"

#include "userspace/profile/names.h"

namespace everflame::schema {
namespace {

constexpr std::pair<std::string_view, std::string_view> kUnits[] = {
    {names::kCpu, "nanoseconds"},  {names::kOffCpu, "nanoseconds"}, {names::kWall, "nanoseconds"},
    {names::kAllocSpace, "bytes"}, {names::kSamples, "count"},
};

}  // namespace

std::optional<Profile::ValueType> FindType(std::string_view name) {
  for (const auto& [type, unit] : kUnits) {
    if (type == name) return Profile::ValueType{std::string(type), std::string(unit)};
  }
  return std::nullopt;
}

}  // namespace everflame::schema
