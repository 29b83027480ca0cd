#include <gmock/gmock.h>

#include <random>

#include "userspace/base/clock.h"
#include "userspace/runtime/hotspot/arch/x86_64/frame_shape.h"
#include "userspace/runtime/hotspot/arch/x86_64/interpreter.h"
#include "userspace/runtime/hotspot/frames/methods.h"
#include "userspace/runtime/hotspot/layout/java_names.h"

namespace everflame::hotspot {
namespace {

using MachineCode = std::vector<uint8_t>;

FrameShape ShapeAt(const MachineCode& code, size_t offset, bool near_entry) {
  return TraceFrameShape(Bytes(code).subspan(offset), /*frame_bytes=*/0x40, near_entry);
}

TEST(FrameShape, FollowsAPrologueInstructionByInstruction) {
  const MachineCode code = {0x89, 0x84, 0x24, 0x00, 0xc0, 0xfe, 0xff,  // mov [rsp-0x14000], eax
                            0x55,                                      // push rbp
                            0x48, 0x83, 0xec, 0x30,                    // sub rsp, 0x30
                            0xe8, 0,    0,    0,    0};                // call

  EXPECT_EQ(ShapeAt(code, 0, true), (FrameShape{0, false, false}));
  EXPECT_EQ(ShapeAt(code, 7, true), (FrameShape{0, false, false}));
  EXPECT_EQ(ShapeAt(code, 8, true), (FrameShape{8, true, false}));
  EXPECT_EQ(ShapeAt(code, 12, true), FrameShape::Complete(0x40));
}

TEST(FrameShape, KnowsThatRbpIsNotSavedBeforeItsStore) {
  const MachineCode code = {0x48, 0x89, 0x6c, 0x24, 0x30, 0xe8, 0, 0, 0, 0};  // mov [rsp+0x30], rbp

  EXPECT_EQ(ShapeAt(code, 0, true), (FrameShape{0x38, false, false}));
}

TEST(FrameShape, FollowsAnEpiloguePastItsSafepointPoll) {
  const MachineCode code = {0x48, 0x83, 0xc4, 0x30,  // add rsp, 0x30
                            0x5d,                    // pop rbp
                            0x49, 0x3b, 0x67, 0x28,  // cmp rsp, [r15+0x28]
                            0x77, 0x01, 0xc3};       // ja; ret

  EXPECT_EQ(ShapeAt(code, 0, false), FrameShape::Complete(0x40));
  EXPECT_EQ(ShapeAt(code, 4, false), (FrameShape{8, true, false}));
  EXPECT_EQ(ShapeAt(code, 5, false), (FrameShape{0, false, false}));
}

TEST(FrameShape, AddsWhatASlowPathHasSpilt) {
  const MachineCode code = {0x41, 0xff, 0xd2, 0x48, 0x83,
                            0xc4, 0x10, 0xeb, 0x80};  // call; add; jmp

  EXPECT_EQ(ShapeAt(code, 0, false).depth, 0x38U + 0x10);
}

TEST(CallSite, GivesTheTargetOfNearAndFarCalls) {
  MachineCode near(11, 0x90), far(3, 0x90);
  near.insert(near.end(), {0xe8, 0xf0, 0xff, 0xff, 0xff});
  far.insert(far.end(), {0x49, 0xba, 0x34, 0x12, 0, 0, 0, 0x7f, 0, 0, 0x41, 0xff, 0xd2});

  EXPECT_EQ(DecodeCallBefore(near, 0x1000).target, 0xff0U);
  EXPECT_EQ(DecodeCallBefore(far, 0x1000).target, 0x7f0000001234U);
  EXPECT_FALSE(DecodeCallBefore(MachineCode(kCallSiteBytes, 0x90), 0x1000).is_call);
}

TEST(InterpreterMap, KnowsWhereTheReturnAddressIsOnceTheFrameIsGone) {
  // nop; leave; pop r13; mov rsp, rbx; jmp r13
  const MachineCode code = {0x90, 0xc9, 0x41, 0x5d, 0x48, 0x8b, 0xe3, 0x41, 0xff, 0xe5, 0x90};
  InterpreterMap map;
  map.AddReturns(100, code);

  EXPECT_EQ(map.Find(101), nullptr);
  EXPECT_EQ(map.Find(102)->return_register, std::nullopt);
  EXPECT_EQ(map.Find(107)->return_register, kR13);
  EXPECT_EQ(map.Find(107)->caller_sp, kRbx);
  EXPECT_EQ(map.Find(110), nullptr);
}

TEST(LineTable, DecodesShortAndEscapedPairsInBothEncodings) {
  // To bci 0 and line 100, then 5 and 2 further.
  for (const bool shifted : {false, true}) {
    const uint8_t one = shifted ? 1 : 0;
    const auto lines = DecodeLineTable(
        MachineCode{0xff, one, static_cast<uint8_t>(200 + one), one, 5 << 3 | 2, 0}, shifted);

    ASSERT_EQ(lines.size(), 2U);
    EXPECT_EQ(lines[1].bci, 5);
    EXPECT_EQ(lines[1].line, 102);
  }
  EXPECT_TRUE(DecodeLineTable(MachineCode{5 << 3 | 2}, false).empty());
}

TEST(JavaClassName, IsTheSameInEveryRun) {
  EXPECT_EQ(JavaClassName("a/B$$Lambda$14+0x0000000800c0b000"), "a.B$$Lambda");
  EXPECT_EQ(JavaClassName("a/B$$Lambda$7"), "a.B$$Lambda");
  EXPECT_EQ(JavaClassName("java/lang/invoke/LambdaForm$MH+0x7f01"),
            "java.lang.invoke.LambdaForm$MH");
  EXPECT_EQ(JavaClassName("sun/reflect/GeneratedMethodAccessor12"),
            "sun.reflect.GeneratedMethodAccessor");
  EXPECT_EQ(JavaClassName("a/B$1"), "a.B$1");
  EXPECT_EQ(JavaClassName("[[Ljava/lang/String;"), "java.lang.String[][]");
  EXPECT_EQ(FromModifiedUtf8("\xed\xa0\xbd\xed\xb8\x80"), "😀");
}

TEST(StampCheck, TellsWhatWasReplacedLongAgoFromWhatWasReplacedAroundTheSample) {
  const ProcessMemory memory(getpid());
  volatile uint32_t compile_id = 1;
  ValidityStamp busy{.checked_ns = 10 * kSecond}, forgotten{.checked_ns = kSecond};
  for (ValidityStamp* stamp : {&busy, &forgotten}) {
    stamp->Add(reinterpret_cast<uint64_t>(&compile_id), {.size = 4}, 1);
  }
  const auto validity = [&](ValidityStamp& stamp, int64_t sample_ms, int64_t now_ms) {
    StampCheck check;
    check.Begin(sample_ms * kMillisecond, now_ms * kMillisecond);
    check.Use(stamp);
    return check.Finish(memory);
  };

  EXPECT_EQ(validity(busy, 10'010, 10'020), Validity::kValid);
  compile_id = 2;
  EXPECT_EQ(validity(forgotten, 10'030, 10'040), Validity::kStale);
  EXPECT_EQ(validity(busy, 10'030, 10'040), Validity::kUndecidable);
  EXPECT_EQ(validity(busy, 10'035, 10'041), Validity::kUndecidable);
  EXPECT_EQ(validity(busy, 10'050, 10'060), Validity::kStale);
}

TEST(StampCheck, TrustsAMethodOnlyWhileNothingIsUnloadedAndNotForLong) {
  const ProcessMemory memory(getpid());
  volatile uint32_t name = 1;
  const auto validity_after_a_change = [&](int64_t sample_s, int64_t quiet_since_s) {
    name = 1;
    ValidityStamp method;
    method.Add(reinterpret_cast<uint64_t>(&name), {.size = 4}, 1);
    const auto validity = [&](int64_t second, int64_t quiet_since_second) {
      StampCheck check;
      check.Begin(second * kSecond, second * kSecond, quiet_since_second * kSecond);
      check.UseUnlessQuiet(method);
      return check.Finish(memory);
    };
    EXPECT_EQ(validity(100, 1), Validity::kValid);
    name = 2;
    return validity(sample_s, quiet_since_s);
  };

  EXPECT_EQ(validity_after_a_change(105, 1), Validity::kValid);
  EXPECT_EQ(validity_after_a_change(105, 102), Validity::kStale);
  EXPECT_EQ(validity_after_a_change(111, 1), Validity::kStale);
}

TEST(JavaDecoders, GiveBoundedAnswersForRandomBytes) {
  std::mt19937 random(3);
  for (int round = 0; round < 3000; ++round) {
    MachineCode code(random() % 200);
    for (uint8_t& byte : code) byte = random();
    InterpreterMap map;
    map.AddMethodEntry(0, code);
    map.AddReturns(0, code);
    DecodeCallBefore(code, random());

    EXPECT_LE(TraceFrameShape(code, 0x40, round % 2 == 0).depth, 0x40U + 8192);
    EXPECT_LE(DecodeLineTable(code, round % 2 == 0).size(), code.size());
    EXPECT_EQ(map.Find(code.size() + 8), nullptr);
  }
}

}  // namespace
}  // namespace everflame::hotspot
