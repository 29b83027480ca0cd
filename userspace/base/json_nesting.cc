#include "userspace/base/json_nesting.h"

namespace everflame {

bool JsonNestsTooDeeply(std::string_view json, int64_t max_depth) {
  int64_t depth = 0;
  bool in_string = false;
  for (size_t i = 0; i < json.size() && depth <= max_depth; ++i) {
    const char letter = json[i];
    if (letter == '"') {
      in_string = !in_string;
    } else if (in_string) {
      if (letter == '\\') ++i;
    } else if (letter == '{' || letter == '[') {
      ++depth;
    } else if (letter == '}' || letter == ']') {
      --depth;
    }
  }
  return depth > max_depth;
}

}  // namespace everflame
