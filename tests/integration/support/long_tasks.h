#pragma once

#include <gtest/gtest.h>

#include "tests/integration/support/samples.h"

// Judges recordings of the workloads long_tasks and LongTasks.
namespace everflame::test {

inline Samples InLeaves(const Samples& samples) { return samples.Matching("leaf(_a|_b|A|B)$"); }

inline void ExpectNoWrongCaller(const Samples& samples) {
  const Samples wrong = InLeaves(samples).Where([](const Sample& sample) {
    const bool is_a = sample.CountFrames("leaf(_a|A)$") != 0;
    return sample.CountFrames(is_a ? "caller(_b|B)$" : "caller(_a|A)$") != 0 ||
           (!sample.truncated() && sample.CountFrames("caller(_a|_b|A|B)$") != 1);
  });
  EXPECT_TRUE(wrong.empty()) << wrong;
}

inline void ExpectWholeAndRight(const Samples& samples) {
  const Samples leaves = InLeaves(samples);
  ASSERT_GT(leaves.cpu(), 0.5 * samples.cpu()) << samples;
  const double whole = leaves.Complete().cpu() / leaves.cpu();
  std::cout << "whole: " << 100 * whole << " % of " << leaves.cpu() << " s\n";
  EXPECT_GE(whole, 0.99) << leaves.Incomplete();
  ExpectNoWrongCaller(samples);
}

}  // namespace everflame::test
