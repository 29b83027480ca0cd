#include "tests/fuzz/snapshot.h"

#include <sys/syscall.h>
#include <sys/uio.h>

#include <algorithm>
#include <cerrno>
#include <utility>

namespace everflame::fuzz {
namespace {

struct RecordHeader {
  Record::Kind kind;
  uint32_t size;
  uint64_t address;
};

const MemorySource* stand_in_source = nullptr;

// Reads as far as the end of one record, or of the zeros after one.
size_t ReadStretch(const std::vector<Record>& sorted, uint64_t address, std::span<uint8_t> out) {
  constexpr ptrdiff_t kMostOverlapping = 16;
  constexpr uint64_t kZerosAfterRecord = 4096;
  const auto next = std::ranges::upper_bound(sorted, address, {}, &Record::address);
  if (next == sorted.begin()) return 0;
  for (auto record = next; record != sorted.begin() && next - record < kMostOverlapping;) {
    const uint64_t offset = address - (--record)->address;
    if (offset >= record->bytes.size()) continue;
    return record->bytes.copy(reinterpret_cast<char*>(out.data()), out.size(), offset);
  }
  const uint64_t gap = address - std::prev(next)->address - std::prev(next)->bytes.size();
  if (gap >= kZerosAfterRecord) return 0;
  const uint64_t to_next = next == sorted.end() ? UINT64_MAX : next->address - address;
  const size_t size = std::min({out.size(), kZerosAfterRecord - gap, to_next});
  std::ranges::fill(out.first(size), 0);
  return size;
}

}  // namespace

std::string Encode(const Record& record) {
  const auto size = static_cast<uint32_t>(record.bytes.size());
  return RawBytes(RecordHeader{record.kind, size, record.address}).append(record.bytes);
}

std::string EncodeSample(const Registers& registers, const StackCopy& stack) {
  std::string words;
  for (unsigned i = 0; i < kRegisterCount; ++i) words += RawBytes(registers.Get(i).value_or(0));
  std::string sample = Encode({Record::Kind::kRegisters, 0, words});
  for (const StackCopy::Segment& segment : stack.segments) {
    sample += Encode({Record::Kind::kStack, segment.address, AsText(segment.bytes)});
  }
  return sample;
}

std::vector<Record> DecodeRecords(std::string_view snapshot) {
  std::vector<Record> records;
  for (ByteReader reader(AsBytes(snapshot)); reader.remaining() > 0;) {
    const auto header = reader.Read<RecordHeader>();
    const Bytes bytes = reader.Take(header.size);
    if (reader.ok()) records.push_back({header.kind, header.address, AsText(bytes)});
  }
  return records;
}

std::vector<Record> OfKind(const std::vector<Record>& records, Record::Kind kind) {
  std::vector<Record> found;
  for (const Record& record : records) {
    if (record.kind == kind) found.push_back(record);
  }
  return found;
}

Parts PartsOfKinds(std::string_view snapshot, std::initializer_list<Record::Kind> kinds) {
  Parts parts;
  for (const Record& record : DecodeRecords(snapshot)) {
    if (std::ranges::count(kinds, record.kind) != 0) parts.push_back(record.bytes);
  }
  return parts;
}

std::vector<Sample> SamplesIn(const std::vector<Record>& records) {
  std::vector<Sample> samples;
  size_t segments = 0;
  for (const Record& record : records) {
    if (record.kind == Record::Kind::kRegisters) {
      Registers& registers = samples.emplace_back().registers;
      ByteReader words(AsBytes(record.bytes));
      for (unsigned i = 0; i < kRegisterCount; ++i) registers.Set(i, words.Read<uint64_t>());
      segments = 0;
    } else if (record.kind == Record::Kind::kStack && !samples.empty() && segments < 2) {
      samples.back().stack.segments.at(segments++) = {record.address, AsBytes(record.bytes)};
    }
  }
  return samples;
}

MemorySource MemoryOf(std::vector<Record> records) {
  if (!std::ranges::is_sorted(records, {}, &Record::address)) {
    std::ranges::sort(records, {}, &Record::address);
  }
  return [sorted = std::move(records)](uint64_t address, std::span<uint8_t> out) {
    size_t done = 0;
    while (done < out.size()) {
      const size_t size = ReadStretch(sorted, address + done, out.subspan(done));
      if (size == 0) break;
      done += size;
    }
    return done;
  };
}

StandInMemory::StandInMemory(MemorySource source)
    : source_(std::move(source)), outer_(std::exchange(stand_in_source, &source_)) {}

StandInMemory::~StandInMemory() { stand_in_source = outer_; }

// The linker's --wrap gives these two their meaning.
extern "C" long __real_syscall(long number, ...);

extern "C" long __wrap_syscall(long number, long first, const iovec* local, long local_count,
                               const iovec* remote, long remote_count, long last) {
  if (number != SYS_process_vm_readv || stand_in_source == nullptr) {
    return __real_syscall(number, first, local, local_count, remote, remote_count, last);
  }
  REQUIRE(local_count == 1);
  const std::span out(static_cast<uint8_t*>(local->iov_base), local->iov_len);
  size_t done = 0;
  for (const iovec& range : std::span(remote, remote_count)) {
    const size_t size =
        (*stand_in_source)(reinterpret_cast<uint64_t>(range.iov_base),
                           out.subspan(done, std::min(range.iov_len, out.size() - done)));
    done += size;
    if (size < range.iov_len) break;
  }
  errno = EFAULT;
  return done > 0 || out.empty() ? static_cast<long>(done) : -1;
}

}  // namespace everflame::fuzz
