#pragma once

#include <string>
#include <string_view>

namespace everflame {

// An amount in a profile's unit, such as "1.25 s", "3.0 MiB" or "120".
std::string AmountText(double amount, std::string_view unit);

}  // namespace everflame
