#pragma once

#include <cstddef>

#include "userspace/profile/profile.h"

// The moments of a profile that cannot have them all, such as an agent's window.
namespace everflame {

constexpr size_t kEpisodesInWindow = 32;
constexpr size_t kEpisodesInSum = 128;

// Keeps the moments of the longest waits that matter, and those of their culprits. Services take
// turns, and within one a rare wait comes before a common one. Other waits become tallies.
void KeepLongestWaits(Profile& profile, size_t max_episodes = kEpisodesInWindow);

}  // namespace everflame
