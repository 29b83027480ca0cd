#pragma once

#include <cstdint>
#include <span>

#include "tests/fuzz/target.h"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

namespace everflame::fuzz {

// Changes a few bytes within `parts`, which are views of `input`. False if they are all empty.
bool MutateInPlace(std::span<uint8_t> input, Parts parts, unsigned seed);

}  // namespace everflame::fuzz
