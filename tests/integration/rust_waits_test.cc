// The states of a Rust program that has no symbols.
#include "tests/integration/support/recording.h"

namespace everflame::test {
namespace {

class RustWaits : public ScratchTest {};

TEST_F(RustWaits, AreLockTimeOnlyForLocks) {
  const Recording run = Record("-- rust_waits");

  ASSERT_TRUE(run.samples.Matching("contended|Condvar").empty()) << "it has symbols";
  for (const auto& [thread, state] : std::map<std::string, std::string>{{"mutex", "lock"},
                                                                        {"reader", "lock"},
                                                                        {"writer", "lock"},
                                                                        {"condvar", "idle"},
                                                                        {"condvar_at_two", "idle"},
                                                                        {"channel", "idle"},
                                                                        {"barrier", "idle"},
                                                                        {"parked", "idle"}}) {
    const Samples waits = run.samples.With("thread", thread);
    EXPECT_GT(waits.With("state", state).offcpu(), 0.8 * run.Truth("at_least")) << thread << waits;
  }
}

}  // namespace
}  // namespace everflame::test
