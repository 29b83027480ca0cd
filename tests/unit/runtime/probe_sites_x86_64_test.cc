#include <fcntl.h>
#include <gtest/gtest.h>

#include "userspace/base/arch/machine.h"
#include "userspace/binary/elf/symbol_table.h"
#include "userspace/runtime/hotspot/probes/probe_points.h"
#include "userspace/runtime/hotspot/probes/probe_sites.h"

// A function as a compiler with CET would begin it, with a nop as a USDT probe leaves one.
asm(R"(
  .pushsection .text
probed_function:
  .cfi_startproc
  endbr64
  nop
  ret
  .cfi_endproc
  .popsection
)");

namespace everflame::hotspot {
namespace {

TEST(ProbeSites, AreOnlyFunctionStartsAndNops) {
  const auto elf = *ElfFile::Open(Descriptor(open("/proc/self/exe", O_RDONLY | O_CLOEXEC)));
  uint64_t start = 0;
  ForEachSymbol(*elf, SHT_SYMTAB, [&](std::string_view name, const Elf64_Sym& symbol) {
    if (name == "probed_function") start = symbol.st_value;
  });
  ASSERT_NE(start, 0);

  EXPECT_EQ(FunctionProbeOffset(*elf, start), elf->ToFileOffset(start + 4));
  EXPECT_EQ(FunctionProbeOffset(*elf, start + 1), std::nullopt);
  EXPECT_EQ(NopProbeOffset(*elf, start + 4), elf->ToFileOffset(start + 4));
  EXPECT_EQ(NopProbeOffset(*elf, start + 5), std::nullopt);
  EXPECT_TRUE(FindProbePoints(*elf).pauses.empty());
}

TEST(FirstUsdtRegister, IsOnlyAWholeRegister) {
  EXPECT_EQ(FirstUsdtRegister("8@%r12 -4@%eax"), kR12);
  EXPECT_EQ(FirstUsdtRegister("8@-24(%rbp)"), std::nullopt);
}

}  // namespace
}  // namespace everflame::hotspot
