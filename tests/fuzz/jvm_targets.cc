// The readers of HotSpot's memory, on damaged snapshots of real JVMs.
#include <algorithm>
#include <map>

#include "tests/fuzz/jvm_readers.h"
#include "tests/fuzz/jvm_recorder.h"
#include "userspace/base/text.h"
#include "userspace/runtime/hotspot/frames/methods.h"
#include "userspace/runtime/hotspot/layout/java_fields.h"
#include "userspace/runtime/hotspot/layout/java_names.h"
#include "userspace/runtime/hotspot/threads/java_heap.h"

namespace everflame::fuzz {
namespace {

// Reading the tables takes far longer than all the rest, so the result is kept.
const hotspot::Vm* VmOf(const std::vector<Record>& records) {
  constexpr size_t kMostKept = 16;
  static std::map<size_t, std::unique_ptr<hotspot::Vm>> by_hash;
  std::vector<Record> tables = OfKind(records, Record::Kind::kLayoutMemory);
  size_t hash = 0;
  for (const Record& record : tables)
    hash = hash * 31 + std::hash<std::string_view>()(record.bytes);
  if (const auto known = by_hash.find(hash); known != by_hash.end()) return known->second.get();
  if (by_hash.size() == kMostKept) by_hash.clear();
  const StandInMemory memory(MemoryOf(std::move(tables)));
  return (by_hash[hash] = OpenVm(OfKind(records, Record::Kind::kSymbol))).get();
}

bool RunJvm(std::string_view input) {
  const std::vector<Record> records = DecodeRecords(input);
  const hotspot::Vm* vm = VmOf(records);
  if (vm == nullptr) return false;
  const StandInMemory memory(MemoryOf(OfKind(records, Record::Kind::kMemory)));
  const std::vector<Sample> samples = SamplesIn(records);
  return samples.empty() ? ReadJavaThreads(*vm) : ReadJavaStacks(*vm, samples);
}

Parts JvmMemoryParts(std::string_view input) {
  using enum Record::Kind;
  return PartsOfKinds(input, {kMemory, kRegisters, kStack});
}

Inputs JvmLayoutSeeds() {
  Inputs seeds = RecordJvms().stacks;
  std::ranges::copy(RecordJvms().threads, std::back_inserter(seeds));
  return seeds;
}

// Few of the tables' entries are ever used. This finds them by the names that they point to, and
// gives the words that follow: types, offsets, sizes and addresses.
Parts JvmLayoutParts(std::string_view input) {
  constexpr size_t kEntryBytes = 48;
  static const std::string kReaders = [] {
    std::string sources;
    for (const char* file : {"frames/stack_layout", "threads/java_heap", "layout/java_fields",
                             "threads/thread_list", "layout/flag_table"}) {
      sources += ReadSourceFile(fmt::format("userspace/runtime/hotspot/{}.cc", file));
    }
    return sources;
  }();
  static std::map<uint64_t, bool> is_used_name;  // By its address.
  const std::vector<Record> tables = OfKind(DecodeRecords(input), Record::Kind::kLayoutMemory);
  if (tables.empty()) return {};
  const MemorySource memory = MemoryOf(tables);
  const auto points_to_used_name = [&](uint64_t address) {
    if (address < tables.front().address || address > tables.back().address) return false;
    const auto [known, is_new] = is_used_name.try_emplace(address);
    if (!is_new) return known->second;
    std::array<uint8_t, 64> bytes{};
    const std::string name(ByteReader(Bytes(bytes).first(memory(address, bytes))).ReadString());
    return known->second = name.size() > 3 && kReaders.find(name + '"') != std::string::npos;
  };
  Parts parts;
  for (const Record& page : tables) {
    for (ByteReader words(AsBytes(page.bytes)); words.remaining() >= kEntryBytes;) {
      if (points_to_used_name(words.Read<uint64_t>())) {
        parts.push_back(page.bytes.substr(words.position(), kEntryBytes - 16));
      }
    }
    if (page.bytes.size() == sizeof(uint64_t))
      parts.push_back(page.bytes);  // A stride or a column.
  }
  return parts;
}

bool RunPerfData(std::string_view input) {
  constexpr uint64_t kVariable = 0x1000;
  constexpr uint64_t kBlock = 0x10000;
  const std::string pointer = RawBytes(kBlock);
  const StandInMemory memory(
      MemoryOf({{.address = kVariable, .bytes = pointer}, {.address = kBlock, .bytes = input}}));
  return ReadPerfCounters(kVariable);
}

Inputs PerfDataSeeds() {
  std::string entries;
  uint32_t count = 0;
  const auto add = [&](const std::string& name, uint32_t type, const std::string& value) {
    const auto value_offset = static_cast<uint32_t>(20 + name.size() + 1);
    const auto length = static_cast<uint32_t>(value.size());
    entries += RawBytes(std::array<uint32_t, 5>{value_offset + length, 20, type == 'B' ? length : 0,
                                                type, value_offset});
    entries += name + '\0' + value;
    ++count;
  };
  add("sun.rt.javaCommand", 'B', "Subject argument");
  add("sun.gc.collector.0.name", 'B', std::string("Copy") + '\0');
  for (const char* name :
       {"sun.os.hrt.frequency", "sun.gc.collector.0.time", "sun.gc.collector.1.time",
        "sun.gc.generation.0.capacity", "sun.gc.generation.1.capacity", "sun.rt.safepoints"}) {
    add(name, 'J', RawBytes(int64_t{1'000'000'000}));
  }
  const auto used = static_cast<uint32_t>(32 + entries.size());
  return {RawBytes(std::array<uint32_t, 8>{0xc0c0feca, 0x01000201, used, 0, 0, 0, 32, count}) +
          entries};
}

bool RunJavaEncodings(std::string_view input) {
  const Bytes bytes = AsBytes(input);
  for (const bool variant : {false, true}) {
    const std::vector<hotspot::LineStart> lines = hotspot::DecodeLineTable(bytes, variant);
    REQUIRE(std::ranges::is_sorted(lines, {}, &hotspot::LineStart::bci));
    const std::string text = hotspot::DecodeJavaString(bytes, variant);
    REQUIRE(ToValidUtf8(text) == text);
  }
  REQUIRE(hotspot::ParseFieldStream(bytes).size() <= input.size());
  REQUIRE(hotspot::ParseFieldTable(bytes, input.size() / 12).size() <= input.size());
  const std::optional<std::string> name = hotspot::FromModifiedUtf8(input);
  if (!name) return !hotspot::ParseFieldStream(bytes).empty();
  const std::string shown = hotspot::JavaClassName(*name);
  REQUIRE(ToValidUtf8(shown) == shown && shown.find('/') == std::string::npos);
  return !shown.empty();
}

Inputs JavaEncodingSeeds() {
  return {"[[Ljava/util/Map$Entry;",
          "[B",
          "Main$$Lambda$14/0x0000000800c03000",
          "jdk/internal/reflect/GeneratedMethodAccessor12",
          "a\xed\xa0\xbd\xed\xb8\x80",
          "\x03\x01\x06\x02\x71\x09\x02\x2c\xc1\x03\x02\x19\x03\x01"};
}

}  // namespace

std::vector<Target> JvmTargets() {
  return {{"jvm_layout", 30, RunJvm, JvmLayoutSeeds, JvmLayoutParts},
          {"jvm_stacks", 150, RunJvm, [] { return RecordJvms().stacks; }, JvmMemoryParts},
          {"jvm_threads", 150, RunJvm, [] { return RecordJvms().threads; }, JvmMemoryParts},
          {"hsperfdata", 5000, RunPerfData, PerfDataSeeds,
           [](std::string_view input) { return Parts{input.substr(0, 32), input}; }},
          {"java_encodings", 2000, RunJavaEncodings, JavaEncodingSeeds}};
}

}  // namespace everflame::fuzz
