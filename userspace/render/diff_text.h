#pragma once

#include <string>

#include "userspace/analysis/diff/diff.h"

namespace everflame {

std::string RenderDiffText(const Diff& diff);

// As diff.h describes it. It is safe inside a script element.
std::string RenderDiffJson(const Diff& diff);

// Each stack with both amounts, as FlameGraph's difffolded.pl writes them and flamegraph.pl draws.
std::string RenderDiffFolded(const Diff& diff);

// One sentence on the gate, which the diff must have.
std::string DescribeGate(const Diff& diff);

}  // namespace everflame
