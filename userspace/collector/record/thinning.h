#pragma once

#include <random>

#include "userspace/collector/record/raw_batch.h"

namespace everflame {

// Brings a profile's samples within `max_bytes`, at the cost of the largest services, and keeps
// each thread's time in each state for as long as it can. First, samples of one thread are paired,
// and one of each pair, drawn by weight, stands for both. Then stacks are cut down to the frames
// that tell a wait's state. Returns how many totals had to go even so, the lightest first.
size_t Thin(RawBatch& raw, size_t max_bytes, std::mt19937& random);

}  // namespace everflame
