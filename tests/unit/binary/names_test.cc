#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <fstream>
#include <random>

#include "userspace/binary/demangle/demangle.h"
#include "userspace/binary/kernel_symbols.h"

namespace everflame {
namespace {

const std::vector<std::pair<std::string, std::string>> kDisplayNames = {
    {"main", "main"},
    {"parse.cold", "parse"},
    {"parse.part.0.isra.0", "parse"},
    {"runtime.main", "runtime.main"},
    {"_Zbroken", "_Zbroken"},
    {"_ZN2ns3FooIiE3barEPKcm", "ns::Foo<int>::bar"},
    {"_ZNK2ns3Foo3barEv.constprop.0.cold", "ns::Foo::bar"},
    {"_Z3maxIdET_S0_S0_", "max<double>"},
    {"_Z4callIJidEEvDpOT_", "call<int, double>"},
    {"_ZN12_GLOBAL__N_13FooD2Ev", "(anonymous namespace)::Foo::~Foo"},
    {"_ZZ3runiENKUlvE_clEv", "run::'lambda'()::operator()"},
    {"_ZThn8_N3Foo3barEi", "non-virtual thunk to Foo::bar"},
    {"_ZN4core3fmt5write17h0123456789abcdefE.llvm.42", "core::fmt::write"},
    {"_ZN60_$LT$alloc..string..String$u20$as$u20$core..fmt..Display$GT$3fmt17h0123456789abcdefE",
     "<alloc::string::String as core::fmt::Display>::fmt"},
    {"_RNvCs6xxl1lAjzDf_1a4main.llvm.7", "a::main"},
    {"_RNvXCs6xxl1lAjzDf_1aINtB2_1WINtNtNtNtCslNYArtu3iFV_5alloc11collections5btree3map8BTreeMaphAt"
     "j3_EENtNtCsgEmfK2I1SDS_4core3fmt7Display3fmtB2_",
     "<a::W<alloc::collections::btree::map::BTreeMap<u8, [u16; 3]>> as core::fmt::Display>::fmt"},
    {"fetch.resume", "fetch"},
    {"sum._omp_fn.0", "sum"},
    {"blend.arch_haswell.1", "blend"},
    {"nested.0", "nested"},
    {"main.cleanup", "main.cleanup"},
    {"net/http.resume", "net/http.resume"},
    {"_RC4_set_key", "_RC4_set_key"},
    {"_ZN4shop8checkoutEPZNS_8checkoutEiE25_ZN4shop8checkoutEi.Frame.actor", "shop::checkout"},
    {"_ZN4shop3tplEPZNS_3tplIiEENS_4TaskET_PS2_E37_ZN4shop3tplIiEENS_4TaskET_PS2_.Frame.destroy."
     "lto_priv.0",
     "shop::tpl<int>"},
    {"_ZN4shopL4anonEv.__uniq.3133265990715.resume", "shop::anon"},
    {"_ZL5table.llvm.7", "table"},
    {"_ZN4llvm14CreateZ3SolverEv@@LLVM_19.1", "llvm::CreateZ3Solver"},
    {"_ZN4shopW4shopW4cart1B1fEv", "shop::B::f"},
    {"_ZZZ4mainENK3$_2clIiEEN4shop4TaskET_ENKUlvE_clEv",
     "main::$_2::operator()<int>::'lambda'()::operator()"},
    {"_ZNK1AcvSt6vectorIiSaIiEEEv", "A::operator std::vector<int, std::allocator<int>>"},
    {"_ZZ1fIiEv1AIXsrSt7is_sameIT_cE5valueEEEN1B1gEv", "f<int>::B::g"},
    {"_Z1fIIicEEvDpT_", "f<int, char>"},
    {"_ZGTtNKSt9exception4whatEv", "std::exception::what"},
    {"_ZGVdN4v_sin", "sin"},
    {"_ZGVbN2v__ZN2ns1fEd", "ns::f"},
    {"_GLOBAL__sub_I__ZN4shop8checkoutEi", "_GLOBAL__sub_I_shop::checkout"},
    {"_Znam$plt", "operator new[]@plt"},
    {"___Z3runv_block_invoke", "invocation function for block in run"},
    {"_ZN1r13gr$uf6$$udf$e14$u8a08$$u7b97$17h0123456789abcdefE", "r::größe::計算"},
    {"_RINvCs81A5zIvoKoi_1r1aKAh1_h2_EKTb1_c78_EEB2_", "r::a::<_, _>"},
    {"_RINvCs81A5zIvoKoi_1r1eKVNtNtB2_1E1CS1xan1_EEB2_", "r::e::<r::E::C>"},
    {"_RINvCs81A5zIvoKoi_1r1sKRe6869_NtB2_1EEB2_", "r::s::<_, r::E>"},
    {"_RINvCs81A5zIvoKoi_1ru9gre_6ka8iWmRm1_m9_EB2_", "r::größe::<u32>"},
};

TEST(DisplayName, ShowsTheFunctionAlone) {
  for (const auto& [symbol, name] : kDisplayNames) EXPECT_EQ(DisplayName(symbol), name);
}

// Each type is a pair of the one before, so the printed name doubles at each level.
std::string DoublingCxxName(int levels) {
  std::string name = "_Z1fI1pIiiE";
  for (int i = 1; i <= levels; ++i) {
    name += fmt::format("S0_IS{0}_S{0}_E", "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"[i]);
  }
  return name + "Evv";
}

std::string DoublingRustName(int levels) {
  constexpr std::string_view kDigits =
      "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
  std::string name = "IC1fThhE";
  size_t previous = 4;
  for (int i = 0; i < levels; ++i) {
    const size_t number = std::exchange(previous, name.size()) - 1;
    name += fmt::format("TB{0}{1}_B{0}{1}_E", kDigits[number / 62], kDigits[number % 62]);
  }
  return "_R" + name + "E";
}

TEST(DisplayName, LeavesOutArgumentsThatWouldExplode) {
  EXPECT_EQ(DisplayName(DoublingCxxName(1)), "f<p<int, int>, p<p<int, int>, p<int, int>>>");
  EXPECT_EQ(DisplayName(DoublingCxxName(35)), "f<...>");
  EXPECT_EQ(DisplayName(DoublingRustName(1)), "f::<(u8, u8), ((u8, u8), (u8, u8))>");
  EXPECT_EQ(DisplayName(DoublingRustName(60)), "f");
}

TEST(DisplayName, LeavesDeepNamesAndCutsLongOnes) {
  for (const std::string& deep :
       {"_Z1fI" + std::string(4000, 'P') + "iEvv", "_RIC1f" + std::string(4000, 'S') + "hE"}) {
    EXPECT_EQ(DisplayName(deep), deep);
  }
  EXPECT_EQ(DisplayName(std::string(100'000, 'x')), std::string(4096, 'x') + "...");
}

TEST(DisplayName, GivesSomeNameForEveryMutation) {
  std::mt19937 random(1);
  for (int round = 0; round < 50'000; ++round) {
    std::string symbol = kDisplayNames[random() % kDisplayNames.size()].first;
    const std::string& donor = kDisplayNames[random() % kDisplayNames.size()].first;
    const size_t position = 2 + random() % (symbol.size() - 2);
    const std::string graft = donor.substr(random() % donor.size(), 6);
    symbol.replace(position, random() % 4, graft);
    ASSERT_FALSE(DisplayName(symbol).empty()) << symbol;
  }
}

absl::StatusOr<KernelSymbols> LoadKallsyms(std::string_view text) {
  const std::string path = fmt::format("{}kallsyms-{}", testing::TempDir(), getpid());
  std::ofstream(path) << text;
  absl::StatusOr<KernelSymbols> symbols = KernelSymbols::Load(path);
  std::remove(path.c_str());
  return symbols;
}

TEST(KernelSymbols, NamesOnlyAddressesInsideFunctions) {
  const auto symbols = LoadKallsyms(
      "ffffffff81000000 T schedule\n"
      "ffffffff81000000 T _alias\n"
      "ffffffff810000f0 t __pfx_finish_task_switch.isra.0\n"
      "ffffffff81000100 t finish_task_switch.isra.0\n"
      "ffffffff81000200 T _etext\n"
      "ffffffff81000300 D jiffies\n"
      "ffffffffc0200000 t late\t[second]\n"
      "ffffffffc0000000 t early\t[first]\n");
  ASSERT_TRUE(symbols.ok());

  EXPECT_EQ(symbols->Find(0xffffffff80ffffff), "");
  EXPECT_EQ(symbols->Find(0xffffffff810000f8), "schedule");
  EXPECT_EQ(symbols->Find(0xffffffff81000100), "finish_task_switch.isra.0");
  EXPECT_EQ(symbols->Find(0xffffffff81000300), "");
  EXPECT_EQ(symbols->Find(0xffffffffc0000010), "early");
  EXPECT_EQ(symbols->Find(0xffffffffc0100000), "");
  EXPECT_EQ(symbols->Find(0xffffffffc0200010), "late");
  EXPECT_EQ(symbols->Find(0xffffffffc0300000), "");
}

TEST(KernelSymbols, SaysHowToRevealHiddenAddresses) {
  const auto symbols = LoadKallsyms("0000000000000000 T schedule\n");

  EXPECT_THAT(Message(symbols.status()), testing::HasSubstr("CAP_SYSLOG"));
}

}  // namespace
}  // namespace everflame
