#include <gtest/gtest.h>
#include <unistd.h>

#include <random>

#include "userspace/base/text.h"
#include "userspace/runtime/hotspot/layout/java_fields.h"
#include "userspace/runtime/hotspot/layout/perf_counters.h"
#include "userspace/runtime/hotspot/threads/java_threads.h"

namespace everflame::hotspot {
namespace {

// A block of counters in this process, laid out as a JVM's.
class CountersBlock {
 public:
  CountersBlock() {
    Put<uint32_t>(0, 0xc0c0feca);
    Put<uint8_t>(5, 2);
    Put<uint32_t>(24, used_);
  }

  void Add(std::string_view name, int64_t value) { Put(AddEntry(name, 'J', 0, 8), value); }
  void AddText(std::string_view name, std::string_view text) {
    text.copy(&bytes_[AddEntry(name, 'B', text.size() + 1, text.size() + 1)], text.size());
  }
  void Damage(std::mt19937& random) { Put<uint8_t>(random() % used_, random()); }
  PerfCounters Open() const { return {memory_, reinterpret_cast<uint64_t>(&start_)}; }

 private:
  template <typename T>
  void Put(size_t offset, T value) {
    std::memcpy(&bytes_[offset], &value, sizeof(T));
  }

  size_t AddEntry(std::string_view name, char type, uint32_t length, uint32_t value_bytes) {
    const uint32_t entry = used_;
    const uint32_t value_offset = 20 + name.size() + 1;
    Put(entry, std::array<uint32_t, 5>{value_offset + value_bytes, 20, length,
                                       static_cast<uint32_t>(type), value_offset});
    name.copy(&bytes_[entry + 20], name.size());
    Put(8, used_ += value_offset + value_bytes);
    Put(28, ++entries_);
    return entry + value_offset;
  }

  const ProcessMemory memory_{getpid()};
  std::string bytes_ = std::string(4096, '\0');
  const char* start_ = bytes_.data();
  uint32_t used_ = 32;
  uint32_t entries_ = 0;
};

void AddUsualCounters(CountersBlock& block, std::string_view collector) {
  block.AddText("sun.gc.collector.0.name", collector);
  block.Add("sun.gc.collector.0.invocations", 3);
  block.Add("sun.gc.collector.0.time", 300);
  block.Add("sun.gc.collector.0.lastEntryTime", 9999);
  block.Add("sun.gc.collector.2.invocations", 1);
  block.Add("sun.gc.collector.2.time", 50);
  block.Add("sun.gc.generation.0.capacity", 100);
  block.Add("sun.gc.generation.0.space.0.capacity", 80);
  block.Add("sun.gc.generation.0.space.0.used", 7);
  block.Add("sun.gc.generation.1.capacity", 200);
  block.Add("sun.gc.generation.1.space.0.used", 20);
  block.Add("sun.gc.metaspace.used", 9999);
  block.Add("sun.rt.safepoints", 5);
  block.Add("sun.rt.safepointSyncTime", 9999);
  block.Add("sun.rt.safepointTime", 400);
}

TEST(PerfCounters, SumsCollectorsAndGenerations) {
  CountersBlock block;
  AddUsualCounters(block, "Copy");
  const PerfCounters::Totals totals = block.Open().Read();

  EXPECT_EQ(totals.gc_pauses, 4);
  EXPECT_EQ(totals.gc_pause_ns, 350);
  EXPECT_EQ(totals.heap_used_bytes, 27);
  EXPECT_EQ(totals.heap_committed_bytes, 300);
  EXPECT_EQ(totals.safepoints, 5);
  EXPECT_EQ(totals.safepoint_ns, 400);
  EXPECT_EQ(totals.jit_ns, std::nullopt);
}

TEST(PerfCounters, DoesNotTakeShenandoahsCyclesForPauses) {
  CountersBlock block;
  AddUsualCounters(block, "Shenandoah partial");

  EXPECT_EQ(block.Open().Read().gc_pause_ns, std::nullopt);
}

TEST(PerfCounters, FindsEntriesThatAreAddedLater) {
  CountersBlock block;
  block.Add("sun.rt.safepoints", 1);
  PerfCounters counters = block.Open();
  EXPECT_EQ(counters.ReadMainName(), "");

  block.AddText("sun.rt.javaCommand", "org.example.Main --password x");
  EXPECT_EQ(counters.ReadMainName(), "org.example.Main");
}

TEST(PerfCounters, AreAbsentWithoutABlock) {
  const ProcessMemory memory(getpid());
  const uint64_t start = 0;

  EXPECT_EQ(PerfCounters(memory, reinterpret_cast<uint64_t>(&start)).Read().safepoints,
            std::nullopt);
}

TEST(PerfCounters, DamagedBlocksGiveNoNegativeAmountAndNoInvalidText) {
  std::mt19937 random(1);
  for (int round = 0; round < 1000; ++round) {
    CountersBlock block;
    AddUsualCounters(block, "Copy");
    block.AddText("sun.rt.javaCommand", "Main argument");
    for (int i = 0; i <= round % 16; ++i) block.Damage(random);
    PerfCounters counters = block.Open();

    const PerfCounters::Totals totals = counters.Read();
    for (const auto& amount : {totals.gc_pauses, totals.gc_pause_ns, totals.safepoint_ns,
                               totals.heap_used_bytes, totals.heap_committed_bytes}) {
      ASSERT_GE(amount.value_or(0), 0) << round;
    }
    const std::string name = counters.ReadMainName();
    ASSERT_EQ(ToValidUtf8(name), name) << round;
  }
}

TEST(MainNameOf, KeepsTheClassOrTheJarAndRefusesACutPath) {
  EXPECT_EQ(MainNameOf("Main"), "Main");
  EXPECT_EQ(MainNameOf("/opt/shop/cart-1.2.jar"), "cart-1.2.jar");
  EXPECT_EQ(MainNameOf("jdk.compiler/com.sun.tools.javac.Main"), "com.sun.tools.javac.Main");
  EXPECT_EQ(MainNameOf("/home/my"), "");
}

TEST(DecodeJavaString, ReadsLatin1AndUtf16) {
  using std::string_view_literals::operator""sv;
  EXPECT_EQ(DecodeJavaString(AsBytes("caf\xe9"), false), "café");
  EXPECT_EQ(DecodeJavaString(AsBytes("a\0\xe5\x65\x3d\xd8\0\xde"sv), true), "a日😀");
  EXPECT_EQ(DecodeJavaString(AsBytes("\x3d\xd8z\0\x3d\xd8!"sv), true), "\ufffdz\ufffd");
}

TEST(JavaFields, TheTableGivesInstanceFieldsOnly) {
  const uint16_t words[] = {0x2, 7, 1, 0, 12 << 2 | 1, 0, 0xa, 8, 1, 0, 112 << 2 | 1, 0};
  const Bytes table(reinterpret_cast<const uint8_t*>(words), sizeof(words));

  EXPECT_EQ(ParseFieldTable(table, 2), (std::vector<FieldPlace>{{7, 12}}));
  EXPECT_TRUE(ParseFieldTable(table, 3).empty());
}

TEST(JavaFields, TheStreamSkipsOptionalNumbersAndRefusesACutEnd) {
  // Each byte is one more than its digit. The first field is static with an initial value.
  const uint8_t stream[] = {3, 1, 6, 2, 113, 9, 2, 44, 193, 3, 2, 25, 3, 1};

  EXPECT_EQ(ParseFieldStream(stream), (std::vector<FieldPlace>{{192 + 2 * 64, 24}}));
  for (size_t size = 0; size < sizeof(stream); ++size) {
    EXPECT_TRUE(ParseFieldStream(Bytes(stream).first(size)).empty()) << size;
  }
}

TEST(KernelAgrees, WithTheBeginningOrBothEndsOfALongName) {
  EXPECT_TRUE(KernelAgrees("pool-1-thread-123", "pool-1-thread-1"));
  EXPECT_TRUE(KernelAgrees("pool-1-thread-123", "pool-1-..ad-123"));
  EXPECT_FALSE(KernelAgrees("pool-1-thread-124", "pool-1-..ad-123"));
  EXPECT_FALSE(KernelAgrees("pool-1-ad-123", "pool-1-..ad-123"));
}

TEST(RoleOfVmThread, KnowsTheJvmsOwnNamesOnly) {
  EXPECT_EQ(RoleOfVmThread("ZWorkerYoung#0"), ThreadRole::kCollector);
  EXPECT_EQ(RoleOfVmThread("C2 CompilerThre"), ThreadRole::kCompiler);
  EXPECT_EQ(RoleOfVmThread("VM Periodic Tas"), ThreadRole::kVm);
  EXPECT_EQ(RoleOfVmThread("VM Peri..Thread"), ThreadRole::kVm);
  EXPECT_EQ(RoleOfVmThread("Shenand..eads#1"), ThreadRole::kCollector);
  EXPECT_EQ(RoleOfVmThread("GC worker"), std::nullopt);
  EXPECT_EQ(RoleOfVmThread("ZooKeeper"), std::nullopt);
}

}  // namespace
}  // namespace everflame::hotspot
