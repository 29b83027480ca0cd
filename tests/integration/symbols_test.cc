// Names, lines and inlined calls, whatever the compiler and the linker were told.
#include <gmock/gmock.h>

#include "tests/integration/support/recording.h"

namespace everflame::test {
namespace {

const std::string kStage = R"(^mill::Stage<\d+>$)";

// Of the samples in a stage, those that lack the calls inlined there.
Samples WithoutInlinedCalls(const Samples& samples) {
  return samples.Matching(kStage).Where([](const Sample& sample) {
    const std::vector<std::string>& frames = sample.user_frames;
    return frames.back() != "mill::Stone<long>::Turn" ||
           frames[frames.size() - 2] != "mill::(anonymous namespace)::Grind";
  });
}

std::string CompileInlining(const std::string& compiler) {
  return compiler + " -O2 -g -c " EVERFLAME_WORKLOADS "/inlining.cc && g++ inlining.o -o mill";
}

struct DwarfKind {
  std::string name;
  std::string compiler;
  std::string afterwards = "true";
};

class DwarfKinds : public ScratchTest, public testing::WithParamInterface<DwarfKind> {};

TEST_P(DwarfKinds, GiveLinesAndInlinedCalls) {
  Output(CompileInlining(GetParam().compiler) + " && " + GetParam().afterwards);

  const Recording run = Record("-F 499 -- ./mill 5");

  const double in_stages = run.samples.Matching(kStage).cpu();
  EXPECT_GT(in_stages, 0.25) << run.samples;
  EXPECT_LT(WithoutInlinedCalls(run.samples).cpu(), 0.03 * in_stages) << run.samples;
  const std::string lines = Output("pprof -symbolize=none -top -lines recorded.pb.gz");
  for (const auto& [function, truth] : {std::pair("Turn", "loop_line"), {"Grind", "call_line"}}) {
    const std::string line = std::to_string(static_cast<int>(run.Truth(truth)));
    EXPECT_THAT(lines,
                testing::ContainsRegex(std::string(function) + " [^ ]*/inlining.cc:" + line + " "));
  }
}

const std::string kPackDwo = "llvm-dwp-19 -e mill -o mill.dwp && rm inlining.dwo";

INSTANTIATE_TEST_SUITE_P(
    Symbols, DwarfKinds,
    testing::Values(DwarfKind{"Zstd", "g++", "objcopy --compress-debug-sections=zstd mill"},
                    DwarfKind{"GccDwo", "g++ -gsplit-dwarf"},
                    DwarfKind{"GccDwo4", "g++ -gsplit-dwarf -gdwarf-4"},
                    DwarfKind{"GccDwp", "g++ -gsplit-dwarf", kPackDwo},
                    DwarfKind{"GccDwp4", "g++ -gsplit-dwarf -gdwarf-4",
                              "dwp -e mill && rm inlining.dwo"},
                    DwarfKind{"ClangDwo", "clang++-19 -gsplit-dwarf"},
                    DwarfKind{"ClangDwo4", "clang++-19 -gsplit-dwarf -gdwarf-4"},
                    DwarfKind{"ClangDwp", "clang++-19 -gsplit-dwarf", kPackDwo},
                    DwarfKind{"ClangDwp4", "clang++-19 -gsplit-dwarf -gdwarf-4", kPackDwo}),
    [](const auto& kind) { return kind.param.name; });

class Symbols : public ScratchTest {};

TEST_F(Symbols, KeepTheirInlinedCallsInEveryWindowOfTheAgent) {
  // Each program's DWARF fits the default --max-dwarf, but no two fit it together.
  Output(CompileInlining("g++") + R"( && objcopy --dump-section .debug_str=strings mill &&
      for kind in none zlib zstd; do
        truncate -s 9M strings && objcopy --update-section .debug_str=strings mill mill_$kind &&
        objcopy --compress-debug-sections=$kind mill_$kind || exit
      done)");
  const Job agent(kInNewPidNamespace + R"(bash -c 'for mill in ./mill_*; do $mill 200 & done
      exec everflame agent -F 99 --window 1s --listen 127.0.0.1:0')");
  const std::string get = "curl -sSf --noproxy '*' http://" +
                          agent.Await(R"(listening on http://(127\.0\.0\.1:\d+)\D)");
  ASSERT_TRUE(Eventually([&] { return Shell(get + "/readyz").status == 0; }));

  Output(get + "/debug/pprof/profile?seconds=4 -o pulled.pb.gz");

  const Samples samples = Samples::Load("pulled.pb.gz");
  for (const char* program : {"mill_none", "mill_zlib", "mill_zstd"}) {
    const Samples own = samples.With("service_name", program).Matching(kStage);
    EXPECT_GT(own.FrameNames(kStage).size(), 1U) << program;
    EXPECT_LE(WithoutInlinedCalls(own).cpu(), 0.03 * own.cpu()) << program << own;
  }
  EXPECT_THAT(Output(get + "/metrics"),
              testing::HasSubstr("everflame_memory_sheds_total{what=\"dwarf\"} 0\n"));
}

TEST_F(Symbols, OfFilesWithoutSectionHeadersAreTheExportedOnes) {
  const std::string gcc =
      "gcc -O2 -fno-optimize-sibling-calls " EVERFLAME_WORKLOADS "/exporting.c ";
  Output(gcc + "-DLIBRARY -shared -fPIC -o libserve.so && " + gcc +
         "-rdynamic ./libserve.so -o server");
  Output("for file in libserve.so server; do llvm-objcopy-19 --strip-sections $file || exit; done");

  const Samples samples = Record("-F 999 -- ./server").samples;

  const Samples serving = samples.Under("main").Under("serve_requests");
  EXPECT_GT(serving.Complete().cpu(), 0.95 * samples.cpu()) << samples;
  EXPECT_EQ(serving.FrameNames("^tiny"), (Names{"tiny_step", "tiny_step@plt"}));
  EXPECT_EQ(serving.FrameNames(R"(^libserve\.so\+0x)").size(), 1U) << serving;
}

TEST_F(Symbols, OfCoroutinesAreThoseOfTheSource) {
  for (const std::string compiler : {"g++", "g++ -g -flto", "clang++-19 -g"}) {
    SCOPED_TRACE(compiler);
    Output(compiler + " -std=c++20 -O2 -fno-optimize-sibling-calls " EVERFLAME_WORKLOADS
                      "/coroutines.cc -o shop");

    const Samples samples = Record("-F 499 -- ./shop").samples;

    for (const char* name : {"checkout", "Till::pay<long>", "restock", "abandon"}) {
      EXPECT_GT(samples.Under("shop::Weigh").Under(std::string("shop::") + name).cpu(), 0.07)
          << name << samples;
    }
    EXPECT_EQ(samples.FrameNames(R"(_Z|\.(actor|destroy|resume|Frame))"), Names{});
  }
}

}  // namespace
}  // namespace everflame::test
