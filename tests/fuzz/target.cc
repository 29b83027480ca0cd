#include "tests/fuzz/target.h"

#include <cstdio>
#include <cstdlib>
#include <numeric>

#include "userspace/base/files.h"
#include "userspace/base/text.h"

namespace everflame::fuzz {

void FailProperty(const char* property, const char* file, int line) {
  std::fprintf(stderr, "%s:%d: this does not hold: %s\n", file, line, property);
  std::abort();
}

void Touch(std::string_view text) {
  [[maybe_unused]] const volatile size_t sum = std::accumulate(text.begin(), text.end(), size_t{0});
}

bool IsAccepted(const absl::Status& status) {
  REQUIRE(status.ok() ||
          (!status.message().empty() && ToPrintable(Message(status)) == Message(status)));
  return status.ok();
}

std::string ReadSourceFile(const std::string& path) {
  return ReadFile(EVERFLAME_SOURCE "/" + path, 1 << 20).value();
}

std::string ProgramPath(const std::string& name) { return EVERFLAME_FUZZ_PROGRAMS "/" + name; }

}  // namespace everflame::fuzz
