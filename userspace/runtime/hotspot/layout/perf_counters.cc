#include "userspace/runtime/hotspot/layout/perf_counters.h"

#include <algorithm>

#include "userspace/base/clock.h"
#include "userspace/base/text.h"

namespace everflame::hotspot {
namespace {

struct CountersPrologue {
  uint32_t magic;
  uint8_t byte_order, major_version, minor_version, accessible;
  uint32_t used_bytes, overflow_bytes;
  uint64_t modified;
  uint32_t first_entry, entry_count;
};

struct CounterEntry {
  uint32_t bytes, name_offset, vector_length;
  uint8_t type, flags, units, variability;
  uint32_t value_offset;
};

constexpr uint32_t kCountersMagic = 0xc0c0feca;
constexpr std::string_view kJavaCommand = "sun.rt.javaCommand";

bool IsWantedCounter(std::string_view name, const CounterEntry& entry) {
  if (entry.type == 'B') return name == kJavaCommand || name == "sun.gc.collector.0.name";
  return entry.type == 'J' && entry.vector_length == 0 &&
         (name.starts_with("sun.gc.collector.") || name.starts_with("sun.gc.generation.") ||
          name.starts_with("sun.rt.safepoint") || name == "java.ci.totalTime" ||
          name == "sun.os.hrt.frequency" || name == PerfCounters::kUnloadedClasses);
}

}  // namespace

std::string MainNameOf(std::string_view word) {
  const bool is_archive = word.ends_with(".jar") || word.ends_with(".war");
  // A module's class is written "module/class". Other slashes are of a path that a space has cut.
  const size_t slash = word.find('/');
  const bool is_class = slash == std::string_view::npos ||
                        (slash == word.rfind('/') && word.find('.', slash) != word.npos);
  return is_archive || is_class ? ToValidUtf8(BaseName(word)) : "";
}

bool PerfCounters::IndexEntry(uint64_t block, uint32_t block_bytes) {
  constexpr size_t kMaxNameLength = 96;
  const uint64_t address = block + next_entry_;
  const auto entry = memory_.Read<CounterEntry>(address);
  // The JVM counts an entry before it fills it in.
  if (!entry || next_entry_ + entry->bytes > block_bytes ||
      entry->name_offset < sizeof(CounterEntry) || entry->name_offset >= entry->value_offset ||
      entry->value_offset >= entry->bytes) {
    return false;
  }
  const size_t room = entry->value_offset - entry->name_offset - 1;
  auto name = memory_.ReadString(address + entry->name_offset, std::min(room, kMaxNameLength));
  if (name && IsWantedCounter(*name, *entry)) {
    addresses_.emplace(*std::move(name), address + entry->value_offset);
  }
  next_entry_ += entry->bytes;
  return true;
}

bool PerfCounters::IsStarting() const {
  const auto prologue =
      memory_.Read<CountersPrologue>(memory_.Read<uint64_t>(start_variable_).value_or(0));
  return prologue && prologue->magic == kCountersMagic && prologue->accessible == 0;
}

void PerfCounters::IndexNewEntries() {
  constexpr uint32_t kMaxEntries = 4096;
  constexpr size_t kMaxWanted = 256;
  const uint64_t block = memory_.Read<uint64_t>(start_variable_).value_or(0);
  const auto prologue = memory_.Read<CountersPrologue>(block);
  if (!prologue || prologue->magic != kCountersMagic || prologue->major_version != 2) return;
  if (entries_seen_ == 0) next_entry_ = prologue->first_entry;
  while (entries_seen_ < std::min(prologue->entry_count, kMaxEntries) &&
         addresses_.size() < kMaxWanted && IndexEntry(block, prologue->used_bytes)) {
    ++entries_seen_;
  }
}

std::optional<int64_t> PerfCounters::Sum(std::string_view beginning, std::string_view end) const {
  constexpr int64_t kMaxValue = int64_t{1} << 61;
  std::optional<int64_t> sum;
  for (auto item = addresses_.lower_bound(beginning);
       item != addresses_.end() && item->first.starts_with(beginning); ++item) {
    if (!item->first.ends_with(end)) continue;
    const std::optional<int64_t> value = memory_.Read<int64_t>(item->second);
    if (!value || *value < 0 || *value > kMaxValue - sum.value_or(0)) return std::nullopt;
    sum = sum.value_or(0) + *value;
  }
  return sum;
}

// Shenandoah counts its concurrent cycles together with its pauses.
bool PerfCounters::CollectorsCountOnlyPauses() const {
  const auto name = addresses_.find("sun.gc.collector.0.name");
  return name == addresses_.end() ||
         !memory_.ReadString(name->second, 64).value_or("").starts_with("Shenandoah");
}

PerfCounters::Totals PerfCounters::Read() {
  IndexNewEntries();
  Totals totals{.safepoints = Sum("sun.rt.safepoints"),
                .heap_used_bytes = Sum("sun.gc.generation.", ".used")};
  // The capacity of a generation is that of its spaces, which have counters of the same name.
  for (const char* name : {"sun.gc.generation.0.capacity", "sun.gc.generation.1.capacity"}) {
    if (const auto bytes = Sum(name)) {
      totals.heap_committed_bytes = totals.heap_committed_bytes.value_or(0) + *bytes;
    }
  }
  // A tick is a nanosecond wherever there is a monotonic clock.
  if (Sum("sun.os.hrt.frequency").value_or(kSecond) != kSecond) return totals;
  totals.safepoint_ns = Sum("sun.rt.safepointTime");
  totals.jit_ns = Sum("java.ci.totalTime");
  if (CollectorsCountOnlyPauses()) {
    totals.gc_pauses = Sum("sun.gc.collector.", ".invocations");
    totals.gc_pause_ns = Sum("sun.gc.collector.", ".time");
  }
  return totals;
}

std::string PerfCounters::ReadMainName() {
  constexpr size_t kMaxLength = 512;
  IndexNewEntries();
  const auto command = addresses_.find(kJavaCommand);
  if (command == addresses_.end()) return {};
  // The arguments may hold secrets, so not a byte of them is read.
  for (std::string word; word.size() < kMaxLength;) {
    const std::optional<char> next = memory_.Read<char>(command->second + word.size());
    if (!next) break;
    if (*next == ' ' || *next == '\0') return MainNameOf(word);
    word += *next;
  }
  return {};
}

}  // namespace everflame::hotspot
