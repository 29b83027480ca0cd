#include <gmock/gmock.h>

#include <random>

#include "userspace/runtime/hotspot/arch/x86_64/interpreter.h"
#include "userspace/runtime/hotspot/frames/frame_shape.h"
#include "userspace/runtime/hotspot/frames/methods.h"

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
