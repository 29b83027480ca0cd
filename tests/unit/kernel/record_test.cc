#include <gtest/gtest.h>

#include <numeric>

#include "userspace/kernel/record.h"

namespace everflame {
namespace {

// A record with a kernel stack, a section of some runtime's, and two segments that end inside a
// piece.
struct FullRecord {
  static constexpr uint32_t kUnknownTag = 1000;

  FullRecord() {
    std::iota(kernel.begin(), kernel.end(), 100);
    std::iota(first.begin(), first.end(), 1000);
    std::iota(second.begin(), second.end(), 2000);
  }
  std::optional<Record> Decode(size_t size = sizeof(FullRecord)) const {
    return Record::Decode({reinterpret_cast<const uint8_t*>(this), size});
  }

  record header{.kind = RECORD_ON_CPU, .flags = FLAG_USER_STACK, .bytes = sizeof(FullRecord)};
  section kernel_section{SECTION_KERNEL_STACK, sizeof(kernel)};
  std::array<uint64_t, 3> kernel{};
  section unknown_section{kUnknownTag, sizeof(unknown)};
  uint64_t unknown = 7;
  section copy_section{SECTION_STACK_COPY, sizeof(copy) + sizeof(first) + sizeof(second)};
  stack_copy copy{.stack = {.segments = {{.address = 0x10000, .bytes = STACK_PIECE_BYTES + 16},
                                         {.address = 0x80000, .bytes = 24}}}};
  std::array<uint64_t, 2 * STACK_PIECE_BYTES / 8> first{};
  std::array<uint64_t, STACK_PIECE_BYTES / 8> second{};
};

TEST(Record, FindsEachStackAndHidesThePadding) {
  const FullRecord full;
  const Record decoded = full.Decode().value();
  ASSERT_EQ(decoded.kernel_stack.size(), 3U);
  EXPECT_EQ(decoded.kernel_stack[2], 102U);
  EXPECT_EQ(decoded.user_stack.ReadWord(0x10008), 1001U);
  EXPECT_EQ(decoded.user_stack.ReadWord(0x80010), 2002U);
  EXPECT_FALSE(decoded.user_stack.ReadWord(0x10000 + STACK_PIECE_BYTES + 16));
  EXPECT_FALSE(decoded.user_stack.ReadWord(0x80011));
}

TEST(Record, HidesThePiecesThatCouldNotBeCopied) {
  FullRecord full;
  full.copy.unreadable[0] = 0b101;
  const Record decoded = full.Decode().value();
  EXPECT_FALSE(decoded.user_stack.ReadWord(0x10008));
  EXPECT_FALSE(decoded.user_stack.ReadWord(0x10000 + STACK_PIECE_BYTES - 4));
  EXPECT_EQ(decoded.user_stack.ReadWord(0x10000 + STACK_PIECE_BYTES), 1128U);
  EXPECT_FALSE(decoded.user_stack.ReadWord(0x80010));
}

TEST(Record, AsksForNothingAboveTheTopOfTheStack) {
  struct Counter : StackCopy::GapFiller {
    std::optional<uint64_t> ReadWord(uint64_t, StackCopy::Gap, uint64_t) override {
      return ++asked;
    }
    uint64_t asked = 0;
  } filler;
  FullRecord full;
  full.copy.stack.segments[0].top = 0x20000;
  Record decoded = full.Decode().value();
  decoded.user_stack.filler = &filler;
  EXPECT_EQ(decoded.user_stack.ReadWord(0x1fff8), 1U);
  EXPECT_FALSE(decoded.user_stack.ReadWord(0x1fff9));
  EXPECT_FALSE(decoded.user_stack.ReadWord(0x20000));
  EXPECT_FALSE(decoded.user_stack.ReadWord(0xfff8));
}

TEST(Record, RefusesEveryTruncation) {
  const FullRecord full;
  for (size_t size = 0; size < sizeof(full); ++size) ASSERT_FALSE(full.Decode(size)) << size;
}

TEST(Record, DoesNotTrustAnySize) {
  const auto is_refused = [](const auto& damage) {
    FullRecord full;
    damage(full);
    return !full.Decode();
  };
  EXPECT_TRUE(is_refused([](FullRecord& full) { full.header.bytes = 8; }));
  EXPECT_TRUE(is_refused([](FullRecord& full) { full.kernel_section.bytes = UINT32_MAX - 7; }));
  EXPECT_TRUE(is_refused([](FullRecord& full) { full.kernel_section.bytes = 20; }));
  EXPECT_TRUE(is_refused([](FullRecord& full) { full.unknown_section.tag = SECTION_TOTALS; }));
  EXPECT_TRUE(is_refused([](FullRecord& full) { full.copy.stack.segments[1].bytes = UINT32_MAX; }));
}

TEST(Record, KeepsASectionThatItDoesNotKnowForTheRuntimes) {
  const FullRecord full;
  const Record decoded = full.Decode().value();
  EXPECT_EQ(ByteReader(decoded.FindSection(FullRecord::kUnknownTag)).Read<uint64_t>(), 7U);
  EXPECT_TRUE(decoded.FindSection(SECTION_WEIGHT).empty());
}

}  // namespace
}  // namespace everflame
