#include "tests/replay/support/span_index.h"

#include <gtest/gtest.h>

#include <deque>

namespace everflame::replay {
namespace {

class Spans : public testing::Test {
 protected:
  static pb::Span Make(int64_t now_ns, uint64_t position, const std::string& bytes,
                       std::optional<int> stop = std::nullopt) {
    pb::Span span;
    span.set_now_ns(now_ns);
    span.set_position(position);
    span.set_bytes(bytes);
    if (stop) span.set_stop(*stop);
    return span;
  }

  void Add(pb::Span span) { index_.Add(spans_.emplace_back(std::move(span))); }

  // The bytes, and after a bar the stop.
  std::string Read(int64_t now_ns, uint64_t position, size_t size) const {
    std::vector<uint8_t> out(size);
    const SpanIndex::Found found = index_.Read(now_ns, position, out);
    out.resize(found.bytes);
    return std::string(out.begin(), out.end()) +
           (found.stop ? "|" + std::to_string(*found.stop) : "");
  }

  std::deque<pb::Span> spans_;
  SpanIndex index_;
};

TEST_F(Spans, AnswerReadsOfOtherSizesAndAtOtherTimes) {
  Add(Make(10, 1020, "abcdef"));
  Add(Make(20, 1024, "EFGH"));

  EXPECT_EQ(Read(5, 1022, 4), "cdef");
  EXPECT_EQ(Read(19, 1020, 100), "abcdefGH");
  EXPECT_EQ(Read(20, 1020, 100), "abcdEFGH");
  EXPECT_EQ(Read(20, 1019, 2), "");
}

TEST_F(Spans, KeepTheEndOfAFileUntilItGrows) {
  Add(Make(10, 0, "one", 0));
  Add(Make(20, 3, "two", 0));

  EXPECT_EQ(Read(10, 0, 100), "one|0");
  EXPECT_EQ(Read(20, 0, 100), "onetwo|0");
}

TEST_F(Spans, AreKnownOnlyIfNothingHasChanged) {
  Add(Make(10, 0, "abcd"));

  EXPECT_TRUE(index_.Knows(Make(20, 1, "bc")));
  EXPECT_FALSE(index_.Knows(Make(20, 1, "bX")));
  EXPECT_FALSE(index_.Knows(Make(20, 1, "bcde")));
  EXPECT_FALSE(index_.Knows(Make(20, 1, "", ESRCH)));
}

}  // namespace
}  // namespace everflame::replay
