#pragma once

#include <string>

namespace everflame {

// `compat` selects the table of 32-bit programs. A call that the build's headers do not know is
// named by its number.
std::string SyscallName(int number, bool compat);

}  // namespace everflame
