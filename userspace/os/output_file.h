#pragma once

#include <string>
#include <string_view>

#include "userspace/base/status.h"

// Files are written with the rights of the calling thread, in folders that others may be able to
// write too. A link, pipe or device is used only if it belongs to the caller or to root. The path
// "-" is standard output. An error gives only the reason.
namespace everflame {

// Finds what would make WriteOutputFile() fail, and changes nothing.
absl::Status CheckOutputFile(const std::string& path);

// A regular file is replaced at once and whole, by one that only its owner can read.
absl::Status WriteOutputFile(const std::string& path, std::string_view content);

}  // namespace everflame
