#pragma once

#include <string>
#include <string_view>

namespace everflame {

// The name to show for a C, C++ or Rust symbol: `ns::Foo<int>::bar`, without parameters, return
// type or hash. A compiler's clones, such as `bar.cold`, get the name of their function. One that
// would expand without measure loses its template arguments, and a malformed one stays as it is.
std::string DisplayName(std::string_view symbol);

inline bool IsMangled(std::string_view symbol) {
  return symbol.starts_with("_Z") || symbol.starts_with("_R") || symbol.starts_with("___Z");
}

}  // namespace everflame
