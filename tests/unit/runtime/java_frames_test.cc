#include <gmock/gmock.h>

#include "userspace/base/clock.h"
#include "userspace/runtime/hotspot/frames/methods.h"
#include "userspace/runtime/hotspot/layout/java_names.h"

namespace everflame::hotspot {
namespace {

TEST(LineTable, DecodesShortAndEscapedPairsInBothEncodings) {
  // To bci 0 and line 100, then 5 and 2 further.
  for (const bool shifted : {false, true}) {
    const uint8_t one = shifted ? 1 : 0;
    const auto lines = DecodeLineTable(
        std::vector<uint8_t>{0xff, one, static_cast<uint8_t>(200 + one), one, 5 << 3 | 2, 0},
        shifted);

    ASSERT_EQ(lines.size(), 2U);
    EXPECT_EQ(lines[1].bci, 5);
    EXPECT_EQ(lines[1].line, 102);
  }
  EXPECT_TRUE(DecodeLineTable(std::vector<uint8_t>{5 << 3 | 2}, false).empty());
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

}  // namespace
}  // namespace everflame::hotspot
