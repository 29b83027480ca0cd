#include <fcntl.h>
#include <gtest/gtest.h>

#include "userspace/base/clock.h"
#include "userspace/binary/dwarf/file.h"
#include "userspace/collector/session/rate_controller.h"
#include "userspace/symbolize/symbolizer.h"
#include "userspace/unwind/file_code.h"

namespace everflame {
namespace {

TEST(RateController, SlowsDownUnderOverloadAndRecovers) {
  RateController controller({.cpu_period_ns = 10 * kMillisecond}, 100, 0);
  int64_t now_ns = 0;
  const auto period_ms_after = [&](int seconds, bool overloaded) {
    for (int i = 0; i < 10 * seconds; ++i)
      controller.SetOverloaded(now_ns += kSecond / 10, overloaded);
    return controller.rates().cpu_period_ns / kMillisecond;
  };

  EXPECT_EQ(period_ms_after(2, true), 40);
  EXPECT_EQ(period_ms_after(10, false), 10);
  EXPECT_EQ(period_ms_after(60, true), 160);
  EXPECT_EQ(period_ms_after(25, false), 160);
  EXPECT_EQ(period_ms_after(5, false), 80);
  EXPECT_EQ(period_ms_after(90, false), 10);
}

TEST(Symbolizer, GivesLinesAgainOnceThereIsMemoryForDwarf) {
  const auto elf = ElfFile::Open(OpenPath(EVERFLAME_WITH_DWARF, O_RDONLY));
  ASSERT_TRUE(elf.ok());
  const auto file = std::make_shared<FileCode>("mixed", *elf, nullptr);
  const Elf64_Shdr& text = (*elf)->FindSection(".text")->header;
  const uint64_t address = text.sh_addr + text.sh_size - 8;
  // More than the eighth of the limit that DWARF always gets.
  const size_t limit_bytes = 4 * UnpackedDwarfBytes(**elf);
  size_t used_bytes = limit_bytes;
  MemoryGovernor governor(limit_bytes, [&] { return used_bytes; });
  Symbolizer symbolizer({.governor = &governor});
  const auto line = [&] {
    symbolizer.Trim();
    return symbolizer.Prepare(*file, {.elf = *elf}, {&address, 1}).Find(address)[0].number;
  };

  EXPECT_EQ(line(), 0);
  EXPECT_EQ(line(), 0);
  used_bytes = 0;
  EXPECT_GT(line(), 0);
  EXPECT_EQ(governor.sheds().at("dwarf"), 2) << "once for each batch that lacked lines";
}

TEST(Symbolizer, GivesLinesHoweverLittleIsFreeOrCanStayOpen) {
  const auto elf = ElfFile::Open(OpenPath(EVERFLAME_WITH_DWARF, O_RDONLY));
  ASSERT_TRUE(elf.ok());
  const auto first = std::make_shared<FileCode>("first", *elf, nullptr);
  const auto second = std::make_shared<FileCode>("second", *elf, nullptr);
  const Elf64_Shdr& text = (*elf)->FindSection(".text")->header;
  MemoryGovernor governor(100 << 20, [] { return 100 << 20; });
  Symbolizer symbolizer({.max_open_bytes = 1, .governor = &governor});

  for (uint64_t from_end = 8; from_end < 16; ++from_end) {
    const uint64_t address = text.sh_addr + text.sh_size - from_end;
    for (const auto& file : {first, second}) {
      const FileNames& names = symbolizer.Prepare(*file, {.elf = *elf}, {&address, 1});
      EXPECT_GT(names.Find(address)[0].number, 0);
    }
    from_end % 2 == 0 ? symbolizer.Trim() : symbolizer.ReleaseMemory();
  }
  EXPECT_EQ(governor.sheds().at("dwarf"), 0);
}

}  // namespace
}  // namespace everflame
