#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "userspace/profile/profile.h"

// Names that tell the source lines of a function apart: "parse (lexer.c:42)".
namespace everflame {

// Such as " (lexer.c:42)". Empty for a frame without a line, or one whose name has its line.
std::string LineSuffix(std::string_view name, std::string_view file, int32_t number);

std::string NameWithLine(const Profile& profile, const Profile::Line& line);

// The function's own name, by which it is recognised.
std::string_view WithoutLine(std::string_view name);

// Makes each line a function of its own.
void SplitBySourceLines(Profile& profile);

}  // namespace everflame
