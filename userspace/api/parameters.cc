#include "userspace/api/parameters.h"

#include <algorithm>

#include "userspace/base/text.h"

namespace everflame {

absl::Status RefuseParametersBeyond(const HttpRequest& request, std::string_view known) {
  const std::vector<std::string_view> names = Split(known, ' ');
  for (const auto& [name, value] : request.query) {
    if (std::ranges::find(names, name) != names.end()) continue;
    return InvalidInput("there is no parameter \"{}\"; this route takes: {}",
                        ToPrintable(name.substr(0, 64)), Trim(known));
  }
  return absl::OkStatus();
}

}  // namespace everflame
