#pragma once

#include <string>
#include <string_view>

// Anybody's text, measured in the cells of a terminal.
namespace everflame {

// Printable text of at most that many columns. What is too long loses its middle, since long names
// differ at their ends. Characters that are invisible or reorder text are spelt out.
std::string ShortenToColumns(std::string_view text, size_t columns);

// The same, but it loses its end, and is filled with spaces to exactly that many columns.
std::string FitToColumns(std::string_view text, size_t columns);

}  // namespace everflame
