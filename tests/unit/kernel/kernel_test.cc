#include <gtest/gtest.h>

#include <numeric>

#include "userspace/kernel/record_view.h"

namespace everflame {
namespace {

// A record with a kernel stack, and two segments that end inside a piece.
struct FullRecord {
  FullRecord() {
    std::iota(kernel.begin(), kernel.end(), 100);
    std::iota(first.begin(), first.end(), 1000);
    std::iota(second.begin(), second.end(), 2000);
  }
  std::optional<RecordView> Parse(size_t size = sizeof(FullRecord)) const {
    return RecordView::Parse({reinterpret_cast<const uint8_t*>(this), size});
  }

  record header{.flags = FLAG_KERNEL_STACK | FLAG_USER_STACK,
                .kernel_frames = 3,
                .stack = {.segments = {{.address = 0x10000, .bytes = STACK_PIECE_BYTES + 16},
                                       {.address = 0x80000, .bytes = 24}}}};
  std::array<uint64_t, KERNEL_STACK_BYTES / 8> kernel{};
  std::array<uint64_t, 2 * STACK_PIECE_BYTES / 8> first{};
  std::array<uint64_t, STACK_PIECE_BYTES / 8> second{};
};

TEST(RecordView, FindsEachStackAndHidesThePadding) {
  const FullRecord full;
  const RecordView view = full.Parse().value();
  ASSERT_EQ(view.kernel_stack.size(), 3U);
  EXPECT_EQ(view.kernel_stack[2], 102U);
  EXPECT_EQ(view.user_stack.ReadWord(0x10008), 1001U);
  EXPECT_EQ(view.user_stack.ReadWord(0x80010), 2002U);
  EXPECT_FALSE(view.user_stack.ReadWord(0x10000 + STACK_PIECE_BYTES + 16));
  EXPECT_FALSE(view.user_stack.ReadWord(0x80011));
}

TEST(RecordView, HidesThePiecesThatCouldNotBeCopied) {
  FullRecord full;
  full.header.unreadable[0] = 0b101;
  const RecordView view = full.Parse().value();
  EXPECT_FALSE(view.user_stack.ReadWord(0x10008));
  EXPECT_FALSE(view.user_stack.ReadWord(0x10000 + STACK_PIECE_BYTES - 4));
  EXPECT_EQ(view.user_stack.ReadWord(0x10000 + STACK_PIECE_BYTES), 1128U);
  EXPECT_FALSE(view.user_stack.ReadWord(0x80010));
}

TEST(RecordView, AsksForNothingAboveTheTopOfTheStack) {
  struct Counter : StackCopy::GapFiller {
    std::optional<uint64_t> ReadWord(uint64_t, StackCopy::Gap, uint64_t) override {
      return ++asked;
    }
    uint64_t asked = 0;
  } filler;
  FullRecord full;
  full.header.stack.segments[0].top = 0x20000;
  RecordView view = full.Parse().value();
  view.user_stack.filler = &filler;
  EXPECT_EQ(view.user_stack.ReadWord(0x1fff8), 1U);
  EXPECT_FALSE(view.user_stack.ReadWord(0x1fff9));
  EXPECT_FALSE(view.user_stack.ReadWord(0x20000));
  EXPECT_FALSE(view.user_stack.ReadWord(0xfff8));
}

TEST(RecordView, RefusesEveryTruncation) {
  const FullRecord full;
  for (size_t size = 0; size < sizeof(full); ++size) ASSERT_FALSE(full.Parse(size)) << size;
}

TEST(RecordView, DoesNotTrustTheHeadersSizes) {
  FullRecord full;
  full.header.kernel_frames = UINT16_MAX;
  EXPECT_EQ(full.Parse().value().kernel_stack.size(), full.kernel.size());
  full.header.stack.segments[1].bytes = UINT32_MAX;
  EXPECT_FALSE(full.Parse());
}

}  // namespace
}  // namespace everflame
