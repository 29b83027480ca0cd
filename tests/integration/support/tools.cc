#include "tests/integration/support/tools.h"

#include <gtest/gtest.h>

#include <filesystem>

namespace everflame::test {

std::string RequireTool(const std::string& name) {
  std::string path = EVERFLAME_TOOLS "/" + name;
  if (std::filesystem::exists(path)) return path;
  [&] { GTEST_SKIP() << name << " is not among the test tools"; }();
  // GoogleTest takes this exception for a result that it has already been told.
  throw testing::AssertionException({testing::TestPartResult::kSkip, __FILE__, __LINE__, ""});
}

}  // namespace everflame::test
