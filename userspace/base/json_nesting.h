#pragma once

#include <cstdint>
#include <string_view>

namespace everflame {

// Far more than our own documents and Grafana's requests have.
constexpr int64_t kMaxJsonNesting = 32;

// Ask this before parsing untrusted JSON: the parser has no limit of its own, and spends tens of
// bytes on each opening bracket. The text need not be valid.
bool JsonNestsTooDeeply(std::string_view json, int64_t max_depth = kMaxJsonNesting);

}  // namespace everflame
