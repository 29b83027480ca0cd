#pragma once

#include <absl/functional/function_ref.h>

#include <vector>

#include "userspace/analysis/diff/diff.h"
#include "userspace/analysis/diff/names.h"

namespace everflame {

// Distinct stacks with what each side spent in them.
struct PairedStacks {
  struct Stack {
    CallPath path;
    Diff::Amounts amounts;
  };
  std::vector<LinedUpStacks::Function> functions;
  std::vector<Stack> stacks;
};

// Joins the stacks that are equal once `skip(caller, function)` has removed frames.
void JoinStacks(PairedStacks& pair, absl::FunctionRef<bool(uint32_t, uint32_t)> skip);

// A function with its callees is one part of a profile, and its own code is another.
constexpr uint32_t WholePart(uint32_t function) { return 2 * function; }
constexpr uint32_t OwnPart(uint32_t function) { return 2 * function + 1; }
constexpr uint32_t FunctionOfPart(uint32_t part) { return part / 2; }

// The parts that each stack counts in, root first. A function that recurs is at its innermost
// place.
std::vector<CallPath> PartsOfStacks(const PairedStacks& pair);

// By part. Recursion counts once.
std::vector<Diff::Amounts> SumParts(const PairedStacks& pair);

// The share of each side, from 0 to 1, that is not under `[no stack]`.
Diff::Amounts ShareWithStacks(const PairedStacks& pair);

// The factor by which all functions but a few changed alike, or 1.
double FindCommonFactor(const PairedStacks& pair, const NoiseModel& noise);

}  // namespace everflame
