#include "userspace/binary/elf/notes.h"

#include <bcc/bcc_elf.h>
#include <fcntl.h>
#include <gtest/gtest.h>

namespace everflame {
namespace {

std::string UsdtNoteBytes(uint64_t address, uint64_t semaphore, std::string strings) {
  const uint64_t addresses[] = {address, 0, semaphore};
  strings.insert(0, reinterpret_cast<const char*>(addresses), sizeof(addresses));
  const Elf64_Nhdr header{8, static_cast<uint32_t>(strings.size()), 3};
  strings.resize((strings.size() + 3) / 4 * 4);
  return std::string(reinterpret_cast<const char*>(&header), sizeof(header)) + "stapsdt" +
         std::string(1, '\0') + strings;
}

TEST(UsdtNotes, AreReadOnlyIfTheyAreAllWhole) {
  using namespace std::string_literals;
  const std::string good = UsdtNoteBytes(0x1234, 0, "hotspot\0vmops__begin\0008@%r12 -4@%eax\0"s);
  const std::string guarded = UsdtNoteBytes(0x2000, 0x9000, "hotspot\0other\0\0"s);

  const std::vector<UsdtNote> notes = ParseUsdtNotes(AsBytes(good + guarded));
  ASSERT_EQ(notes.size(), 1);
  EXPECT_EQ(notes[0].name, "vmops__begin");
  EXPECT_EQ(notes[0].elf_address, 0x1234);
  EXPECT_EQ(notes[0].arguments, "8@%r12 -4@%eax");

  EXPECT_TRUE(ParseUsdtNotes(AsBytes(good + UsdtNoteBytes(1, 0, "hotspot\0endless"s))).empty());
  for (size_t size = 0; size < good.size(); ++size) {
    EXPECT_TRUE(ParseUsdtNotes(AsBytes(good).first(size)).empty()) << size;
  }
}

TEST(UsdtNotes, OfARealJvmAreThoseThatBccFinds) {
  std::vector<UsdtNote> expected;
  const auto add = [](const char* /*path*/, const bcc_elf_usdt* probe, void* list) {
    if (probe->semaphore != 0) return;
    static_cast<std::vector<UsdtNote>*>(list)->push_back({probe->name, probe->arg_fmt, probe->pc});
  };
  ASSERT_EQ(bcc_elf_foreach_usdt(LIBJVM, add, &expected), 0);
  ASSERT_GT(expected.size(), 100);

  const auto libjvm = *ElfFile::Open(Descriptor(open(LIBJVM, O_RDONLY | O_CLOEXEC)));
  EXPECT_EQ(ReadUsdtNotes(*libjvm), expected);
}

}  // namespace
}  // namespace everflame
