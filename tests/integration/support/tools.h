#pragma once

#include <string>

namespace everflame::test {

// The path of something that scripts/install-test-tools puts among the tools, such as "bin/helm".
// If it is missing, the test ends here as skipped.
std::string RequireTool(const std::string& name);

}  // namespace everflame::test
