// One program for every target, which tests/fuzz/run drives. libFuzzer ignores flags that start
// with two dashes, and hands them on to the processes that it starts.
//
//   --list               prints each target's name and its number of quick runs
//   --target=NAME        picks the target
//   --write-seeds=DIR    fills DIR/NAME for that target, or for each
#include <sys/stat.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "tests/fuzz/mutator.h"
#include "tests/fuzz/target.h"
#include "userspace/base/files.h"

namespace everflame::fuzz {
namespace {

Target chosen_target;

std::vector<Target> AllTargets() {
  std::vector<Target> targets;
  for (const auto list :
       {BinaryTargets, CodeTargets, WalkerTargets, JvmTargets, ProcessTargets, KubernetesTargets,
        ProfileTargets, ReportTargets, HttpTargets, ApiTargets, ConfigTargets}) {
    std::ranges::copy(list(), std::back_inserter(targets));
  }
  return targets;
}

// A seed that the parser gives up on early would leave the fuzzer testing only the first checks.
bool WriteSeeds(const Target& target, const std::string& parent) {
  const std::string directory = fmt::format("{}/{}", parent, target.name);
  mkdir(directory.c_str(), 0755);
  const Inputs seeds = target.seeds();
  REQUIRE(!seeds.empty());
  bool all_deep = true;
  for (size_t i = 0; i < seeds.size(); ++i) {
    const std::string path = fmt::format("{}/seed-{}", directory, i);
    REQUIRE(ReplacePrivateFileDurably(path, seeds[i]).ok());
    if (target.run(seeds[i])) continue;
    fmt::print(stderr, "{} does not reach the depth of its parser\n", path);
    all_deep = false;
  }
  return all_deep;
}

void Configure(std::span<char*> arguments) {
  const auto flag = [&](std::string_view start) -> std::optional<std::string> {
    for (const std::string_view argument : arguments) {
      if (argument.starts_with(start)) return std::string(argument.substr(start.size()));
    }
    return std::nullopt;
  };
  const std::optional<std::string> name = flag("--target=");
  const std::optional<std::string> seed_directory = flag("--write-seeds=");
  std::vector<Target> targets = AllTargets();
  std::erase_if(targets, [&](const Target& target) { return name && target.name != *name; });
  if (flag("--list")) {
    for (const Target& target : targets) fmt::print("{} {}\n", target.name, target.quick_runs);
    std::exit(0);
  }
  if (targets.empty() || (!name && !seed_directory)) {
    fmt::print(stderr, "Give --target=NAME, with a name from --list.\n");
    std::exit(2);
  }
  if (seed_directory) {
    const auto fails = [&](const Target& target) { return !WriteSeeds(target, *seed_directory); };
    std::exit(std::ranges::count_if(targets, fails) == 0 ? 0 : 1);
  }
  chosen_target = targets.front();
}

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* count, char*** arguments) {
  Configure({*arguments, static_cast<size_t>(*count)});
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  chosen_target.run(AsText({data, size}));
  return 0;
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size,
                                          unsigned seed) {
  const std::string_view input = AsText({data, size});
  Parts parts;
  if (chosen_target.parts) {
    parts = chosen_target.parts(input);
  } else if (seed % 4 == 0) {
    parts = {input};  // libFuzzer by itself seldom comes upon the largest numbers.
  }
  return MutateInPlace({data, size}, parts, seed) ? size : LLVMFuzzerMutate(data, size, max_size);
}

}  // namespace everflame::fuzz
