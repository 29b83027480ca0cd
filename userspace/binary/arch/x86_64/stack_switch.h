#pragma once

#include "userspace/binary/arch/x86_64/code_window.h"

namespace everflame {

// Whether a fiber's first function returns to this very address.
bool IsFiberTrampoline(const CodeWindow& code);

}  // namespace everflame
