#pragma once

#include <absl/status/statusor.h>

#include <string>
#include <string_view>

#include "userspace/profile/profile.h"

namespace everflame {

// A gzipped pprof file that pprof, Pyroscope and Parca all accept. For their sake, samples that
// are all zero are left out, and '-' and ':' in types become '_'.
std::string EncodePprof(const Profile& profile);
// The same before compression, which is what stores measure their limits on.
std::string EncodeUncompressedPprof(const Profile& profile);

// Reads any producer's pprof message, already uncompressed. ParseProfile also takes it gzipped.
absl::StatusOr<Profile> DecodePprof(std::string_view message);

}  // namespace everflame
