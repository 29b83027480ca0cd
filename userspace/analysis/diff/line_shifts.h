#pragma once

#include <cstdint>
#include <map>

namespace everflame {

// What one function spent on each of its source lines, with its callees.
using AmountsByLine = std::map<int32_t, double>;

// By how many lines an edit further up in the file has moved the function; 0 if none has.
int32_t FindLineShift(const AmountsByLine& before, const AmountsByLine& after);

}  // namespace everflame
