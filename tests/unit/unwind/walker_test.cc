#include "userspace/unwind/walker.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <random>
#include <set>

#include "tests/unit/unwind/stepper.h"
#include "userspace/binary/go/table.h"
#include "userspace/unwind/dwarf_expression.h"

namespace everflame {
namespace {

using testing::ElementsAre;
using testing::IsSupersetOf;

std::string DescribeFrames(std::span<const Frame> frames) {
  std::string text;
  for (const Frame& frame : frames.first(std::min<size_t>(frames.size(), 6))) {
    const bool is_file = frame.code->kind() == Code::Kind::kFile;
    const std::string path = is_file ? static_cast<const FileCode*>(frame.code)->path : "jit";
    text += fmt::format(" {}+{:x}", path.substr(path.rfind('/') + 1), frame.position);
  }
  return text + "\n";
}

// Compares walks with the calls that the stepper saw being made.
struct Score {
  void Add(const SteppedSample& sample, ChildSpace& space, bool truth_is_whole) {
    frames.clear();
    const WalkEnd end = WalkStack(sample.registers, sample.stack, space, 1024, frames);
    bool agrees = !truth_is_whole || frames.size() <= sample.pcs.size();
    if (truth_is_whole && end == WalkEnd::kRoot) agrees = frames.size() == sample.pcs.size();
    for (size_t i = 0; i < std::min(frames.size(), sample.pcs.size()); ++i) {
      agrees &= sample.pcs[i] - space.AddressOf(frames[i]) <= 1;
    }
    ++samples;
    deepest = std::max(deepest, frames.size());
    if (!agrees)
      wrong.push_back(
          DescribeFrames(frames) +
          fmt::format(
              "  called from {:x}\n",
              fmt::join(std::span(sample.pcs).first(std::min<size_t>(sample.pcs.size(), 6)), " ")));
    if (end != WalkEnd::kRoot) truncated.push_back(DescribeFrames(frames));
  }

  std::vector<Frame> frames;  // Of the last walk.
  size_t samples = 0;
  size_t deepest = 0;
  std::vector<std::string> wrong;
  std::vector<std::string> truncated;
};

std::string Joined(const std::vector<std::string>& lines) {
  return fmt::format("{}",
                     fmt::join(std::span(lines).first(std::min<size_t>(lines.size(), 20)), ""));
}

class EveryInstruction : public testing::TestWithParam<const char*> {};

TEST_P(EveryInstruction, HasExactlyTheCallersThatCalledIt) {
  Score score;
  // musl has no unwind data. Its loader and its exit paths run in large frames that never return.
  const bool is_musl = GetParam() == std::string("musl");
  bool is_loading = is_musl;
  StepThrough({{std::string(PROGRAMS_DIRECTORY "/obstacles_") + GetParam()}},
              [&](const SteppedSample& sample, ChildSpace& space) {
                score.Add(sample, space, /*truth_is_whole=*/true);

                is_loading = is_loading && DescribeFrames(score.frames).starts_with(" libc.so");
                if (is_loading) score = {};
              });

  EXPECT_GT(score.samples, 2000);
  EXPECT_GT(score.deepest, 700);
  EXPECT_EQ(score.wrong.size(), 0) << Joined(score.wrong);
  EXPECT_LE(score.truncated.size(), is_musl ? score.samples / 10 : 0)
      << "of " << score.samples << "\n"
      << Joined(score.truncated);
}

INSTANTIATE_TEST_SUITE_P(Walker, EveryInstruction,
                         testing::Values("dynamic", "unindexed", "debug_frame", "musl"),
                         [](const auto& test) { return test.param; });

TEST(Walker, CrossesTheStacksOfAStrippedGoProgram) {
  const char* program = PROMETHEUS_PROGRAM;
  const auto table = GoTable::Open(OpenElf(program));
  ASSERT_TRUE(table);
  Score score;
  std::set<std::string> calls;
  const auto name = [&](const Frame& frame) {
    const auto info = table->FindFrame(frame.position);
    return info ? info->function : "";
  };
  StepThrough({.command = {program, "--version"}, .burst_steps = 300, .max_steps = 50'000},
              [&](const SteppedSample& sample, ChildSpace& space) {
                const size_t truncated = score.truncated.size();
                score.Add(sample, space, /*truth_is_whole=*/false);
                // gogo is between two stacks, and a signal on the system stack would need a third
                // copy.
                if (std::ranges::any_of(score.frames, [&](const Frame& frame) {
                      return name(frame) == "gogo" || name(frame) == "runtime.sigtramp" ||
                             name(frame) == "runtime.cgoSigtramp";
                    })) {
                  score.truncated.resize(truncated);
                }
                for (size_t i = 1; i < score.frames.size(); ++i) {
                  calls.insert(name(score.frames[i]) + " > " + name(score.frames[i - 1]));
                }
              });

  EXPECT_GT(score.samples, 2000);
  EXPECT_EQ(score.wrong.size(), 0) << Joined(score.wrong);
  EXPECT_LE(score.truncated.size(), score.samples / 1000) << "of " << score.samples << "\n"
                                                          << Joined(score.truncated);
  EXPECT_THAT(calls,
              IsSupersetOf({"runtime.goexit > runtime.main", "runtime.newm1 > runtime.asmcgocall",
                            "runtime.main > runtime.systemstack"}));
}

TEST(Walker, IsCompleteAtExactlyTheDepthLimit) {
  int checked = 0;
  StepThrough({{PROGRAMS_DIRECTORY "/obstacles_unindexed"}}, [&](const SteppedSample& sample,
                                                                 ChildSpace& space) {
    const size_t depth = sample.pcs.size();
    if (depth < 700) return;
    ++checked;
    std::vector<Frame> frames(3);
    EXPECT_EQ(WalkStack(sample.registers, sample.stack, space, depth, frames), WalkEnd::kRoot);
    EXPECT_EQ(WalkStack(sample.registers, sample.stack, space, depth - 1, frames),
              WalkEnd::kDepthLimit);
    EXPECT_EQ(frames.size(), 3 + depth + depth - 1);

    StackCopy cut = sample.stack;
    cut.segments = {{{cut.segments[0].address, cut.segments[0].bytes.first(4096)}}};
    EXPECT_EQ(WalkStack(sample.registers, cut, space, depth, frames), WalkEnd::kOutsideCopy);
  });
  EXPECT_GT(checked, 0);
}

TEST(Walker, StaysWithinItsLimitOnScrambledStacks) {
  std::mt19937_64 random(1);
  size_t truncated = 0;
  StepThrough({{PROGRAMS_DIRECTORY "/obstacles_musl"}}, [&](const SteppedSample& sample,
                                                            ChildSpace& space) {
    if (random() % 4 != 0) return;
    const StackCopy::Segment& segment = sample.stack.segments[0];
    std::vector<uint8_t> bytes(segment.bytes.begin(), segment.bytes.end());
    const size_t words = std::min<size_t>(bytes.size() / 8, 96);
    for (int i = 0; i < 16; ++i) {
      std::memmove(&bytes[random() % words * 8], &bytes[random() % words * 8], 8);
    }
    std::vector<Frame> frames;
    const StackCopy scrambled{{{{segment.address, bytes}}}};
    truncated += WalkStack(sample.registers, scrambled, space, 32, frames) != WalkEnd::kRoot;
    EXPECT_LE(frames.size(), 32);
  });
  EXPECT_GT(truncated, 100);
}

// Generated code lies at [0x1000, 0x2000), and a runtime's code, if there is one, above that.
class ScriptedSpace final : public AddressSpace, public FrameUnwinder {
 public:
  const CodeRegion* FindRegion(uint64_t address) override {
    return address >= region_.start && address < region_.end ? &region_ : nullptr;
  }
  Frame NameGeneratedCode(uint64_t address) override { return {nullptr, address}; }
  size_t ReadCode(uint64_t, std::span<uint8_t>) override { return 0; }
  std::span<FrameUnwinder* const> unwinders() override { return {&self_, anchor != 0 ? 1U : 0U}; }

  bool Contains(uint64_t pc) override { return pc >= region_.end; }
  Step Unwind(const StackCopy&, Cursor& cursor, std::vector<Frame>& out) override {
    out.insert(out.end(), 2, {nullptr, cursor.registers.pc()});
    return Step::kReachedRoot;
  }
  bool Recover(const StackCopy&, Cursor& cursor) override {
    cursor.registers.Set(kPcRegister, anchor);
    return true;
  }

  // The words lie at 0x7000, where both rsp and rbp point.
  WalkEnd Walk(const std::vector<uint64_t>& words, size_t max_depth = 16) {
    Registers registers;
    registers.Set(kPcRegister, 0x1100);
    registers.Set(kSpRegister, 0x7000);
    registers.Set(kFpRegister, 0x7000);
    const Bytes bytes(reinterpret_cast<const uint8_t*>(words.data()), words.size() * 8);
    std::vector<Frame> frames;
    const WalkEnd end = WalkStack(registers, {{{{0x7000, bytes}}}}, *this, max_depth, frames);
    positions.clear();
    for (const Frame& frame : frames) positions.push_back(frame.position);
    return end;
  }

  FrameUnwinder* const self_ = this;
  uint64_t anchor = 0;
  std::vector<uint64_t> positions;

 private:
  CodeRegion region_{0x1000, 0x2000};
};

TEST(Walker, TakesNoBrokenChainOfFramePointersForComplete) {
  ScriptedSpace space;
  EXPECT_EQ(space.Walk({0x7010, 0x1201, 0, 0x1301}), WalkEnd::kBadFrame);
  EXPECT_THAT(space.positions, ElementsAre(0x1100, 0x1200, 0x1300));
  EXPECT_EQ(space.Walk({0x7000, 0x1201}), WalkEnd::kBadFrame);
  EXPECT_THAT(space.positions, ElementsAre(0x1100, 0x1200));
  EXPECT_EQ(space.Walk({0x7010, 0x42}), WalkEnd::kBadFrame);
  EXPECT_THAT(space.positions, ElementsAre(0x1100));
}

TEST(Walker, LetsTheRuntimeRecoverAndKeepsItsFramesWithinTheLimit) {
  ScriptedSpace space;
  space.anchor = 0x2500;
  EXPECT_EQ(space.Walk({0, 0}, 3), WalkEnd::kRoot);
  EXPECT_THAT(space.positions, ElementsAre(0x1100, 0x2500, 0x2500));
  EXPECT_EQ(space.Walk({0, 0}, 2), WalkEnd::kDepthLimit);
  EXPECT_THAT(space.positions, ElementsAre(0x1100, 0x2500));
}

TEST(DwarfExpression, RefusesLoopsUnderflowsAndUnknownValues) {
  const auto evaluate = [](const std::vector<uint8_t>& code) {
    return EvaluateExpression(code, {}, {}, 7);
  };
  EXPECT_EQ(evaluate({0x33, 0x1c}), 4);                         // lit3, minus
  EXPECT_EQ(evaluate({0x31, 0x32, 0x17, 0x1c, 0x1e}), 12);      // lit1, lit2, rot, minus, mul
  EXPECT_EQ(evaluate({0x2f, 0xfd, 0xff}), std::nullopt);        // skip to itself
  EXPECT_EQ(evaluate({0x12, 0x2f, 0xfc, 0xff}), std::nullopt);  // dup for ever
  EXPECT_EQ(evaluate({0x22}), std::nullopt);                    // plus
  EXPECT_EQ(evaluate({0x30, 0x1b}), std::nullopt);              // lit0, div
  EXPECT_EQ(evaluate({0x77, 0x00}), std::nullopt);              // breg7
  EXPECT_EQ(evaluate({0x06}), std::nullopt);                    // deref
}

}  // namespace
}  // namespace everflame
