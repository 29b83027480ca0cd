// The text that the kernel and runtimes write about a process.
#include <fcntl.h>
#include <sys/sysmacros.h>

#include <cstdlib>

#include "tests/fuzz/scratch_file.h"
#include "tests/fuzz/target.h"
#include "userspace/base/text.h"
#include "userspace/binary/kernel_symbols.h"
#include "userspace/process/mapping.h"
#include "userspace/runtime/jit/perf_map.h"

namespace everflame::fuzz {
namespace {

// On both sides of each edge that the first lines name.
std::vector<uint64_t> AddressesIn(std::string_view text) {
  std::vector<uint64_t> addresses;
  while (!text.empty() && addresses.size() < 64) {
    const std::string line(TakeUntil(text, '\n'));
    char* rest = nullptr;
    const uint64_t start = std::strtoull(line.c_str(), &rest, 16);
    const uint64_t end = start + std::strtoull(rest, nullptr, 16);
    addresses.insert(addresses.end(), {start - 1, start, end - 1, end});
  }
  return addresses;
}

bool RunMaps(std::string_view input) {
  const std::optional<Mapping> mapping = ParseMapsLine(input);
  if (!mapping) return false;
  REQUIRE(mapping->start < mapping->end);
  std::optional<Mapping> again = ParseMapsLine(fmt::format(
      "{:x}-{:x} r-xp {:08x} {:02x}:{:02x} {}", mapping->start, mapping->end, mapping->file_offset,
      major(mapping->device), minor(mapping->device), mapping->inode));
  REQUIRE(again && input.find(mapping->path) != std::string_view::npos);
  again->path = mapping->path;
  REQUIRE(again == mapping);
  return true;
}

bool RunKallsyms(std::string_view input) {
  ScratchFile file;
  file.Append(input);
  const absl::StatusOr<KernelSymbols> symbols = KernelSymbols::Load(file.name());
  if (!symbols.ok()) return false;
  bool found = false;
  for (const uint64_t address : AddressesIn(input)) {
    const std::string_view name = symbols->Find(address);
    REQUIRE(input.find(name) != std::string_view::npos);
    found |= !name.empty();
  }
  return found;
}

// However the file was written and read, an address has the same name. Short of memory it may have
// none, but never that of a line which was overruled.
bool RunPerfMap(std::string_view input) {
  constexpr size_t kLittleMemory = 1024;
  static const auto kRoot = std::make_shared<const RootDirectory>(RootDirectory::Open(".").value());
  ScratchFile file;
  PerfMap whole(kRoot, file.name());
  PerfMap piecewise(kRoot, file.name(), {.max_bytes_per_poll = 40});
  PerfMap starved(kRoot, file.name(), {.max_memory_bytes = kLittleMemory});
  const size_t step = input.size() / 4 + 1;
  for (size_t done = 0; done < input.size(); done += step) {
    file.Append(input.substr(done, step));
    piecewise.Poll();
    starved.Poll();
    REQUIRE(starved.MemoryBytes() <= 2 * kLittleMemory);
  }
  bool found = false;
  for (const uint64_t address : AddressesIn(input)) {
    const auto name_in = [&](PerfMap& map) {
      const auto code = map.Find(address, PerfMap::kLatest);
      return code ? code->name : "";
    };
    const std::string name = name_in(whole);
    REQUIRE(name_in(piecewise) == name);
    const std::string remembered = name_in(starved);
    REQUIRE(remembered.empty() || remembered == name);
    found |= !name.empty();
  }
  return found;
}

}  // namespace

std::vector<Target> ProcessTargets() {
  return {
      {"maps", 10000, RunMaps,
       [] { return Inputs{"7f00-7fff r-xp 00028000 fe:01 1234    /lib/a b.so (deleted)"}; }},
      {"kallsyms", 2000, RunKallsyms,
       [] { return Inputs{"ff10 T _stext\nff10 t alias\nff90 T _etext\nfe00 t f\t[module]\n"}; }},
      {"perf_map", 300, RunPerfMap, [] {
         return Inputs{
             "1000 100 old\n0x1020 0x10 LazyCompile:~in side\r\n10f0 40 over\n"
             "ff0 20 d\n2000 8 e\n2004 8 f\n1000 8 g\nbad line\n3000 1 cut"};
       }}};
}

}  // namespace everflame::fuzz
