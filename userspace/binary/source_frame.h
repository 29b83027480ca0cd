#pragma once

#include <string>

namespace everflame {

// One function at an address. Where calls were inlined, an address has several.
struct SourceFrame {
  std::string name;         // As it is displayed: demangled, without parameters.
  std::string system_name;  // As the file spells it.
  std::string file;
  int line = 0;

  bool operator==(const SourceFrame&) const = default;
};

}  // namespace everflame
