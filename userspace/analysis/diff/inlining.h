#pragma once

#include <string>
#include <vector>

#include "userspace/analysis/diff/pair.h"

// A compiler that inlines differently moves time between functions whose work is unchanged. Both
// of these give such time to the caller on both sides, and say so in a note.
namespace everflame {

// Without debug information, an inlined function's time is its caller's own. So a function that
// only one side has, and that makes up for a change in its caller's own time, joins that caller.
void UndoInlining(PairedStacks& pair, const NoiseModel& noise, std::vector<std::string>& notes);

// A JVM lays a hot loop out differently in each run, and a sample in it goes to the method of the
// next safepoint. So inlined methods that gain what others lose join their nearest common caller.
void UndoJitMoves(PairedStacks& pair, const NoiseModel& noise, std::vector<std::string>& notes);

}  // namespace everflame
