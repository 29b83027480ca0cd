#include <bcc/bcc_elf.h>
#include <bcc/bcc_syms.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <map>
#include <numeric>
#include <random>
#include <set>

#include "userspace/binary/elf/symbol_table.h"
#include "userspace/binary/file_symbols.h"

namespace everflame {
namespace {

constexpr std::string_view kLibrarySource = R"(#define INLINE inline __attribute__((always_inline))
extern "C" int external(int);
namespace ns {
template <typename T> struct Foo {
  static INLINE T bar(T x) { return external(x) + 1; }
};
namespace { struct Local { static INLINE int twice(int x) { return Foo<int>::bar(x) * 2; } }; }
int outer(int x) { return Local::twice(x) ^ 5; }
}
extern "C" {
int before(int x) { return x * 3; }
static __attribute__((noinline)) int secret(int x) { return external(x) * x; }
int __GI___libc_work(int x) { return secret(x) + 7; }
int __work(int) __attribute__((alias("__GI___libc_work")));
int work(int) __attribute__((weak, alias("__GI___libc_work")));
}
asm(".text; .globl label; label: .cfi_startproc; nop; nop; ret; .cfi_endproc;"
    "unlisted: .cfi_startproc; nop; ret; .cfi_endproc; bare: nop; nop; ret");
)";

class FileSymbolsTest : public testing::Test {
 protected:
  void SetUp() override {
    std::string pattern = testing::TempDir() + "symbols-XXXXXX";
    root_ = mkdtemp(pattern.data());
    std::ofstream(root_ + "/lib.cc") << kLibrarySource;
  }
  void TearDown() override { std::filesystem::remove_all(root_); }

  std::string Run(const std::string& command) {
    FILE* pipe = popen(fmt::format("cd {} && {}", root_, command).c_str(), "r");
    std::string output = ReadAll(fileno(pipe), 1 << 24).value_or("");
    EXPECT_EQ(pclose(pipe), 0) << command;
    return output;
  }

  // Builds lib.so, and notes where its symbols are before any test strips them.
  void Build(const std::string& compiler = "g++ -fno-toplevel-reorder") {
    Run(compiler + " -O2 -g -shared -fPIC lib.cc -o lib.so");
    ForEachSymbol(*Elf(), SHT_SYMTAB, [this](std::string_view name, const Elf64_Sym& symbol) {
      symbols_[std::string(name)] = symbol;
    });
  }

  std::shared_ptr<const ElfFile> Elf() {
    return *ElfFile::Open(Descriptor(open((root_ + "/lib.so").c_str(), O_RDONLY)));
  }
  FileSymbols Open(size_t max_dwarf_bytes = 1 << 20) {
    return {{Elf(), "/lib.so", std::make_shared<RootDirectory>(*RootDirectory::Open(root_))},
            max_dwarf_bytes};
  }
  uint64_t At(const std::string& symbol) { return symbols_.at(symbol).st_value; }
  SourceFrame FunctionAt(uint64_t address) { return Open().Resolve({&address, 1})[0].back(); }
  std::string Unnamed(uint64_t address) { return fmt::format("lib.so+{:#x}", address); }

  std::vector<uint64_t> AddressesOf(uint64_t start, uint64_t size) {
    std::vector<uint64_t> addresses(size);
    std::iota(addresses.begin(), addresses.end(), start);
    return addresses;
  }
  std::vector<uint64_t> AddressesOfOuter() {
    return AddressesOf(At("_ZN2ns5outerEi"), symbols_.at("_ZN2ns5outerEi").st_size);
  }

  // The deepest stack inside ns::outer, as "name:line" from the inside out.
  std::string DeepestStack(FileSymbols& symbols) {
    const auto stacks = symbols.Resolve(AddressesOfOuter());
    std::string text;
    for (const SourceFrame& frame :
         *std::ranges::max_element(stacks, {}, &std::vector<SourceFrame>::size)) {
      text += fmt::format("{}:{} ", frame.name, frame.line);
    }
    return text;
  }
  std::string DeepestStack(FileSymbols&& symbols) { return DeepestStack(symbols); }
  static constexpr std::string_view kInlinedStack =
      "ns::Foo<int>::bar:5 ns::(anonymous namespace)::Local::twice:7 ns::outer:8 ";

  std::string root_;
  std::map<std::string, Elf64_Sym> symbols_;
};

TEST_F(FileSymbolsTest, ChoosesThePlainestAliasAndFollowsAssemblyLabels) {
  Build();
  Run("objcopy --strip-debug --strip-symbol=unlisted lib.so");

  EXPECT_EQ(FunctionAt(At("__work") + 1).name, "work");
  EXPECT_EQ(FunctionAt(At("_ZN2ns5outerEi")), (SourceFrame{"ns::outer", "_ZN2ns5outerEi"}));
  EXPECT_EQ(FunctionAt(At("label") + 2).name, "label");
  EXPECT_EQ(FunctionAt(At("unlisted") + 1).name, Unnamed(At("unlisted")));
  EXPECT_EQ(FunctionAt(At("bare") + 2).name, "bare");
}

TEST_F(FileSymbolsTest, NamesTheVariableThatContainsAnAddress) {
  Run("echo 'namespace ns { long table[8]; } [[gnu::used]] static long hidden[2];' >> lib.cc");
  Build();
  const auto name_at = [&](uint64_t address) { return Open().NameVariables({&address, 1})[0]; };

  EXPECT_EQ(name_at(At("_ZN2ns5tableE") + 63), "ns::table");
  EXPECT_EQ(name_at(At("_ZL6hidden")), "hidden");
  EXPECT_EQ(name_at(At("before")), "");
  Run("strip lib.so");
  EXPECT_EQ(name_at(At("_ZN2ns5tableE")), "ns::table");
  EXPECT_EQ(name_at(At("_ZL6hidden")), "");
}

TEST_F(FileSymbolsTest, NeverGivesANeighboursNameInAStrippedFile) {
  Build();
  Run("strip lib.so");
  const uint64_t secret = At("secret");

  EXPECT_EQ(FunctionAt(At("before") + 1).name, "before");
  EXPECT_EQ(FunctionAt(secret + 3).name, Unnamed(secret));
  EXPECT_EQ(FunctionAt(At("bare") + 1).name, Unnamed(At("bare") + 1));
  EXPECT_EQ(FunctionAt(UINT64_MAX).name, Unnamed(UINT64_MAX));
}

TEST_F(FileSymbolsTest, NamesPltStubsAsObjdumpDoes) {
  for (const char* flags : {"", "-fcf-protection -Wl,-z,ibtplt", "-Wl,-z,now"}) {
    Build(fmt::format("g++ {}", flags));
    for (const std::string name : {"external@plt", "__cxa_finalize@plt"}) {
      const std::string line = Run(fmt::format("objdump -d lib.so | grep '<{}>:'", name));
      EXPECT_EQ(FunctionAt(std::stoull(line, nullptr, 16) + 5).name, name) << flags;
    }
  }
}

TEST_F(FileSymbolsTest, FindsInlinedCallsAsAddr2lineDoes) {
  for (const char* compiler :
       {"g++", "g++ -gdwarf-4 -gz", "g++ -flto", "g++ -flto -gz", "g++ -gdwarf-2", "g++ -gdwarf64",
        "clang++-19", "clang++-19 -gz=zstd -ffunction-sections", "g++ -gsplit-dwarf",
        "clang++-19 -gsplit-dwarf -gdwarf-4"}) {
    SCOPED_TRACE(compiler);
    Build(compiler);
    FileSymbols symbols = Open();
    EXPECT_EQ(DeepestStack(symbols), kInlinedStack);

    std::string command = "llvm-addr2line-19 -i -e lib.so";
    for (const uint64_t address : AddressesOfOuter()) command += fmt::format(" {:x}", address);
    std::string places;
    for (const auto& stack : symbols.Resolve(AddressesOfOuter())) {
      for (const SourceFrame& frame : stack)
        places += fmt::format("{}:{}\n", frame.file, frame.line);
    }
    EXPECT_EQ(places, Run(command + " | cut -d' ' -f1"));
  }
}

TEST_F(FileSymbolsTest, SkipsDwarfOverTheLimitAndReopensAfterRelease) {
  Build();
  FileSymbols limited = Open(100);
  EXPECT_EQ(DeepestStack(limited), "ns::outer:0 ");
  EXPECT_TRUE(limited.dwarf_too_large());

  FileSymbols symbols = Open();
  EXPECT_EQ(DeepestStack(symbols), kInlinedStack);
  EXPECT_GT(symbols.MemoryBytes(), limited.MemoryBytes());
  symbols.ReleaseMemory();
  EXPECT_EQ(symbols.MemoryBytes(), 0);
  EXPECT_EQ(DeepestStack(symbols), kInlinedStack);
  EXPECT_FALSE(symbols.dwarf_too_large());
}

TEST_F(FileSymbolsTest, ReadsGnusOlderCompressionAndWhatDwzHasMoved) {
  Build("g++ -gz=zlib-gnu");
  EXPECT_EQ(DeepestStack(Open()), kInlinedStack);

  Build();
  Run("cp lib.so twin.so && dwz -m shared -M /shared lib.so twin.so");
  EXPECT_EQ(DeepestStack(Open()), kInlinedStack);
  Run("objcopy --compress-debug-sections shared");
  EXPECT_EQ(DeepestStack(Open()), kInlinedStack);
  Run("rm shared");
  EXPECT_EQ(DeepestStack(Open()), "ns::outer:8 ");
}

TEST_F(FileSymbolsTest, FindsEachUnitOfAPackage) {
  std::ofstream(root_ + "/first.cc") << "[[gnu::cold]] void rare(); int first(int x) {"
                                     << "if (x) rare(); return x; }";
  for (const char* compiler : {"g++", "g++ -gdwarf-4", "clang++-19", "clang++-19 -gdwarf-4"}) {
    Build(fmt::format("{} -gsplit-dwarf -ffunction-sections first.cc", compiler));
    Run("llvm-dwp-19 -e lib.so -o lib.so.dwp && rm *.dwo");
    EXPECT_EQ(DeepestStack(Open()), kInlinedStack) << compiler;
  }
}

TEST_F(FileSymbolsTest, TakesSplitDwarfOnlyFromItsOwnBuildAndInsideTheRoot) {
  Build("g++ -gsplit-dwarf -fdebug-types-section");
  EXPECT_EQ(DeepestStack(Open()), kInlinedStack);

  // The file names the .dwo by a path that is right outside the jail, and so does the link.
  Run("mkdir jail && ln -s $PWD/*.dwo jail");
  const auto jail = std::make_shared<RootDirectory>(*RootDirectory::Open(root_ + "/jail"));
  EXPECT_EQ(DeepestStack(FileSymbols({Elf(), "/lib.so", jail}, 1 << 20)), "ns::outer:8 ");

  Run("cp lib.so kept && g++ -gsplit-dwarf -Dtwice=thrice -O2 -g -shared -fPIC lib.cc -o lib.so && "
      "mv kept lib.so");
  EXPECT_EQ(DeepestStack(Open()), "ns::outer:8 ");
}

TEST_F(FileSymbolsTest, NamesExportsAndStubsWithoutSectionHeaders) {
  for (const char* flags : {"-Wl,--hash-style=gnu", "-Wl,--hash-style=sysv", "-Wl,-z,ibtplt"}) {
    SCOPED_TRACE(flags);
    Build(fmt::format("g++ {}", flags));
    std::map<std::string, uint64_t> places = {{"before", At("before")},
                                              {"work", At("work")},
                                              {"ns::outer", At("_ZN2ns5outerEi")},
                                              {"label", At("label")},
                                              {Unnamed(At("secret")), At("secret")}};
    for (const std::string name : {"external@plt", "__cxa_finalize@plt"}) {
      const std::string line = Run(fmt::format("objdump -d lib.so | grep '<{}>:'", name));
      places[name] = std::stoull(line, nullptr, 16);
    }
    Run("llvm-objcopy-19 --strip-sections lib.so");

    ASSERT_TRUE(Elf()->sections().empty());
    for (const auto& [name, address] : places) EXPECT_EQ(FunctionAt(address + 1).name, name);
  }
}

TEST_F(FileSymbolsTest, DoesNotTakeATailCallForAStub) {
  std::ofstream(root_ + "/lib.cc") << "int far(); int near() { return far(); }";
  Build("g++ -fno-plt");
  Run("llvm-objcopy-19 --strip-sections lib.so");

  EXPECT_EQ(FunctionAt(At("_Z4nearv")).name, "near");
}

TEST_F(FileSymbolsTest, FindsTheUnwindDataOfAStaticProgramWithoutSectionHeaders) {
  std::ofstream(root_ + "/main.c") << "int main(int count) { return count * 7; }";
  for (const std::string compiler : {"gcc", "musl-gcc"}) {
    Run(compiler + " -static -Wl,--no-eh-frame-hdr main.c -o lib.so");
    const uint64_t main = std::stoull(Run("nm lib.so | grep ' main$'"), nullptr, 16);
    Run("dd if=/dev/zero of=lib.so bs=1 seek=60 count=4 conv=notrunc status=none");  // e_shnum

    EXPECT_EQ(FunctionAt(main + 5).name, Unnamed(main)) << compiler;
  }
}

TEST_F(FileSymbolsTest, FindsADebugFileByBuildIdInsideTheRoot) {
  Build();
  const std::string id = Elf()->build_id();
  const std::string directory = "usr/lib/debug/.build-id/" + id.substr(0, 2);
  const std::string debug_file = fmt::format("{}/{}.debug", directory, id.substr(2));
  Run(fmt::format("mkdir -p {} && objcopy --only-keep-debug lib.so {} && strip lib.so", directory,
                  debug_file));
  EXPECT_EQ(FunctionAt(At("before")).line, 11);

  Run("g++ -O2 -g -shared -fPIC -Wl,--build-id=0x1234 lib.cc -o " + debug_file);
  EXPECT_EQ(FunctionAt(At("before")).line, 0);
}

TEST_F(FileSymbolsTest, FollowsADebugLinkOnlyIfTheChecksumMatches) {
  Build("g++ -Wl,--build-id=none");
  Run("mkdir .debug && objcopy --only-keep-debug lib.so .debug/lib.so && "
      "objcopy --strip-all --add-gnu-debuglink=.debug/lib.so lib.so");
  EXPECT_EQ(FunctionAt(At("before")).line, 11);

  Run("echo >> .debug/lib.so");
  EXPECT_EQ(FunctionAt(At("before")).line, 0);
}

TEST_F(FileSymbolsTest, ReadsMiniDebugInfo) {
  Build();
  Run("objcopy --only-keep-debug lib.so mini && objcopy -S --keep-symbol=unlisted mini && "
      "xz mini && objcopy -S --add-section .gnu_debugdata=mini.xz lib.so");

  EXPECT_EQ(FunctionAt(At("unlisted") + 1).name, "unlisted");
  EXPECT_EQ(FunctionAt(At("before")).name, "before");
}

TEST_F(FileSymbolsTest, HoldsNothingForHundredsOfThousandsOfFunctions) {
  constexpr uint64_t kFunctions = 200'000;
  std::ofstream assembly(root_ + "/many.s");
  for (uint64_t i = 0; i < kFunctions; ++i)
    assembly << fmt::format("f{0}: ret; .size f{0}, 1\n", i);
  assembly.close();
  Run("gcc -shared -nostdlib many.s -o lib.so");
  const uint64_t text = Elf()->FindSection(".text")->header.sh_addr;
  FileSymbols symbols = Open();

  const auto stacks = symbols.Resolve(std::vector{text, text + 123'456, text + kFunctions});

  EXPECT_EQ(stacks[0][0].name, "f0");
  EXPECT_EQ(stacks[1][0].name, "f123456");
  EXPECT_EQ(stacks[2][0].name, Unnamed(text + kFunctions));
  EXPECT_LT(symbols.MemoryBytes(), 64 << 10);
}

TEST_F(FileSymbolsTest, SurvivesTruncationWhileOpen) {
  Build();
  FileSymbols symbols = Open();
  EXPECT_EQ(DeepestStack(symbols), kInlinedStack);
  Run("truncate -s 100 lib.so");

  EXPECT_EQ(DeepestStack(symbols), kInlinedStack);
}

TEST_F(FileSymbolsTest, NamesEveryAddressOfAMutatedFile) {
  Build("g++ -Wl,-z,noseparate-code,-z,norelro");
  const std::string original = *ReadFile(root_ + "/lib.so", 1 << 20);
  std::vector<uint64_t> addresses = AddressesOf(Elf()->FindSection(".plt")->header.sh_addr, 64);
  std::ranges::copy(AddressesOfOuter(), std::back_inserter(addresses));
  std::mt19937 random(1);
  for (int round = 0; round < 2000; ++round) {
    std::string bytes = original;
    for (int i = 0; i < 12; ++i) {
      const size_t position = random() % bytes.size();
      bytes[position] = static_cast<char>(i % 3 == 0 ? 0xff : random());
    }
    const auto elf = ElfFile::FromBytes(AsBytes(bytes));
    if (!elf.ok()) continue;
    for (const auto& stack : FileSymbols({*elf, "/lib.so"}, 1 << 20).Resolve(addresses)) {
      ASSERT_FALSE(stack.empty()) << round;
      for (const SourceFrame& frame : stack) ASSERT_FALSE(frame.name.empty()) << round;
    }
  }
}

TEST(FileSymbols, NamesEachFunctionOfLibcByOneOfTheAliasesThatBccFinds) {
  Dl_info libc{};
  ASSERT_NE(dladdr(dlsym(RTLD_NEXT, "gnu_get_libc_version"), &libc), 0);
  using Aliases = std::map<uint64_t, std::set<std::string>>;
  Aliases by_last_byte;
  bcc_symbol_option options{.use_debug_file = 1,
                            .use_symbol_type = 1 << STT_FUNC | 1 << STT_GNU_IFUNC};
  const auto note = [](const char* name, uint64_t start, uint64_t size, void* aliases) {
    if (size > 0)
      (*static_cast<Aliases*>(aliases))[start + size - 1].emplace(name, strcspn(name, "@"));
    return 0;
  };
  bcc_elf_foreach_sym(libc.dli_fname, note, &options, &by_last_byte);
  std::vector<uint64_t> addresses;
  for (const auto& [address, aliases] : by_last_byte) addresses.push_back(address);
  ASSERT_GT(addresses.size(), 1000);

  const auto elf = ElfFile::Open(Descriptor(open(libc.dli_fname, O_RDONLY)));
  const auto stacks = FileSymbols({*elf, libc.dli_fname}, 0).Resolve(addresses);

  for (size_t i = 0; i < addresses.size(); ++i) {
    EXPECT_TRUE(by_last_byte[addresses[i]].contains(stacks[i][0].system_name)) << stacks[i][0].name;
  }
}

TEST(FileSymbols, HoldsLittleForAllOfLibcsLines) {
  Dl_info libc{};
  void* function = dlsym(RTLD_NEXT, "gnu_get_libc_version");
  ASSERT_NE(dladdr(function, &libc), 0);
  const uint64_t address = static_cast<char*>(function) - static_cast<char*>(libc.dli_fbase);
  const auto elf = ElfFile::Open(Descriptor(open(libc.dli_fname, O_RDONLY)));
  FileSymbols symbols({*elf, libc.dli_fname}, 16 << 20);

  EXPECT_GT(symbols.Resolve({&address, 1})[0][0].line, 0);
  EXPECT_LT(symbols.MemoryBytes(), 1 << 20);
}

}  // namespace
}  // namespace everflame
