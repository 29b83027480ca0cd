#include "userspace/binary/dwarf/unit_table.h"

#include <zstd.h>

#include <algorithm>

#include "userspace/base/byte_reader.h"
#include "userspace/binary/demangle/demangle.h"

// A table has four parts, each after its size. Numbers are LEB128, and strings end in NUL.
//   scopes:    how far back its caller is or 0, function, call file, call line, count of ranges,
//              and for each range the distance from the start of the one before, and its length
//   lines:     length * 2 + whether it jumps, the change of line, and after a jump the gap and file
//   functions: qualifier, name
//   paths
namespace everflame {
namespace {

constexpr size_t kLeastCompressedTableBytes = 2 << 10;
constexpr size_t kMaxInlinedCalls = 128;
// Real scopes only nest, but each of a million hostile ones could cover every address.
constexpr size_t kMaxScopesPerAddress = 1024;
constexpr size_t kMaxLineTableFiles = 1 << 16;

void AppendNumber(uint64_t number, std::string& out) {
  for (; number >= 0x80; number >>= 7) out += static_cast<char>(number | 0x80);
  out += static_cast<char>(number);
}

// The lowest bit is the sign, so that small steps back are short too.
void AppendDifference(uint64_t difference, std::string& out) {
  AppendNumber(difference << 1 ^ (0 - (difference >> 63)), out);
}

uint64_t ReadDifference(ByteReader& reader) {
  const uint64_t number = reader.ReadUleb128();
  return number >> 1 ^ (0 - (number & 1));
}

struct TablePlace {
  uint64_t file = UnitTableWriter::kNoFile;
  uint32_t line = 0;
};

struct TableScope {
  uint64_t number;
  uint64_t function;
  TablePlace call;
};

// Outermost first. Of several copies of a function, the linker keeps the first.
std::vector<std::vector<TableScope>> FindTableScopes(ByteReader reader,
                                                     std::span<const uint64_t> addresses) {
  std::vector<std::vector<TableScope>> found(addresses.size());
  size_t overlaps_left = addresses.size() * kMaxScopesPerAddress;
  uint64_t start = 0;
  for (uint64_t number = 1; reader.remaining() > 0; ++number) {
    const uint64_t back = reader.ReadUleb128();
    const TableScope scope{number,
                           reader.ReadUleb128(),
                           {reader.ReadUleb128(), static_cast<uint32_t>(reader.ReadUleb128())}};
    for (uint64_t ranges = reader.ReadUleb128(); ranges > 0; --ranges) {
      start += ReadDifference(reader);
      const uint64_t length = reader.ReadUleb128();
      size_t i = std::ranges::lower_bound(addresses, start) - addresses.begin();
      for (; i < addresses.size() && addresses[i] - start < length; ++i) {
        if (overlaps_left-- == 0) return found;
        std::vector<TableScope>& stack = found[i];
        const bool fits =
            stack.empty() ? back == 0 : stack.back().number == number - back && back != 0;
        if (fits && stack.size() < kMaxInlinedCalls) stack.push_back(scope);
      }
    }
  }
  return found;
}

std::vector<TablePlace> FindTableLines(ByteReader reader, std::span<const uint64_t> addresses) {
  std::vector<TablePlace> found(addresses.size());
  size_t overlaps_left = addresses.size() * kMaxScopesPerAddress;
  TablePlace place;
  uint64_t start = 0;
  size_t next = 0;  // The first address from `start` on.
  while (reader.remaining() > 0) {
    const uint64_t head = reader.ReadUleb128();
    place.line += ReadDifference(reader);
    if ((head & 1) != 0) {
      const uint64_t gap = ReadDifference(reader);
      start += gap;
      if (gap != 0) next = std::ranges::lower_bound(addresses, start) - addresses.begin();
      place.file = reader.ReadUleb128();
    }
    for (; next < addresses.size() && addresses[next] - start < head >> 1; ++next) {
      if (overlaps_left-- == 0) return found;
      if (found[next].file == UnitTableWriter::kNoFile) found[next] = place;
    }
    start += head >> 1;
  }
  return found;
}

std::vector<std::string_view> SplitTableStrings(ByteReader reader) {
  std::vector<std::string_view> strings;
  while (reader.remaining() > 0) strings.push_back(reader.ReadString());
  return strings;
}

}  // namespace

std::vector<std::vector<SourceFrame>> UnitTable::Resolve(
    std::span<const uint64_t> sorted_addresses) const {
  std::vector<uint8_t> unpacked(unpacked_bytes_);
  if (!unpacked.empty() && ZSTD_decompress(unpacked.data(), unpacked.size(), bytes_.data(),
                                           bytes_.size()) != unpacked.size()) {
    return {sorted_addresses.size(), std::vector<SourceFrame>(1)};
  }
  ByteReader reader(unpacked.empty() ? bytes_ : unpacked);
  const auto next_part = [&] { return ByteReader(reader.Take(reader.ReadUleb128())); };
  const auto scopes = FindTableScopes(next_part(), sorted_addresses);
  const std::vector<TablePlace> lines = FindTableLines(next_part(), sorted_addresses);
  const std::vector<std::string_view> functions = SplitTableStrings(next_part());
  const std::vector<std::string_view> paths = SplitTableStrings(next_part());

  absl::flat_hash_map<uint64_t, std::string> display_names;
  const auto frame_at = [&](const TablePlace& place, uint64_t function) {
    SourceFrame frame{.line = static_cast<int>(place.line)};
    if (place.file < paths.size()) frame.file = paths[place.file];
    if (function >= functions.size() / 2) return frame;
    frame.system_name = functions[2 * function + 1];
    std::string& name = display_names[function];
    if (name.empty()) name = DisplayName(std::string(functions[2 * function]) + frame.system_name);
    frame.name = name;
    return frame;
  };
  std::vector<std::vector<SourceFrame>> stacks(sorted_addresses.size());
  for (size_t i = 0; i < stacks.size(); ++i) {
    TablePlace place = lines[i];
    for (size_t depth = scopes[i].size(); depth > 1; --depth) {
      const TableScope& inlined = scopes[i][depth - 1];
      SourceFrame frame = frame_at(place, inlined.function);
      if (!frame.name.empty()) stacks[i].push_back(std::move(frame));
      place = inlined.call;
    }
    stacks[i].push_back(frame_at(place, scopes[i].empty() ? UINT64_MAX : scopes[i][0].function));
  }
  return stacks;
}

uint32_t UnitTableWriter::AddScope(uint32_t caller, uint32_t function, uint64_t call_file,
                                   uint32_t call_line, std::span<const AddressRange> ranges) {
  ++scope_count_;
  AppendNumber(caller == 0 ? 0 : scope_count_ - caller, scopes_);
  AppendNumber(function, scopes_);
  AppendNumber(IndexOfFile(call_file), scopes_);
  AppendNumber(call_line, scopes_);
  AppendNumber(ranges.size(), scopes_);
  for (const AddressRange& range : ranges) {
    AppendDifference(range.start - std::exchange(scope_address_, range.start), scopes_);
    AppendNumber(range.end - range.start, scopes_);
  }
  return scope_count_;
}

void UnitTableWriter::AddLine(AddressRange range, uint64_t file, uint32_t line) {
  if (range.start == pending_.range.end && file == pending_.file && line == pending_.number) {
    pending_.range.end = range.end;
    return;
  }
  WritePendingLine();
  if (file != pending_.file || pending_.range.end == 0) pending_file_index_ = IndexOfFile(file);
  pending_ = {range, file, line};
}

void UnitTableWriter::WritePendingLine() {
  if (pending_.range.end == 0) return;
  const uint64_t gap = pending_.range.start - written_.range.end;
  const bool jumps = gap != 0 || pending_.file != written_.file;
  AppendNumber((pending_.range.end - pending_.range.start) << 1 | (jumps ? 1 : 0), lines_);
  AppendDifference(uint64_t{pending_.number} - written_.number, lines_);
  if (jumps) {
    AppendDifference(gap, lines_);
    AppendNumber(pending_file_index_, lines_);
  }
  written_ = pending_;
}

uint32_t UnitTableWriter::IndexOfFile(uint64_t file) {
  if (file > kMaxLineTableFiles) file = kNoFile;
  const auto [found, is_new] = file_indexes_.try_emplace(file, files_.size());
  if (is_new) files_.push_back(file);
  return found->second;
}

void UnitTableWriter::AddFunction(std::string_view qualifier, std::string_view name) {
  functions_.append(qualifier).push_back('\0');
  functions_.append(name).push_back('\0');
}

void UnitTableWriter::AddPath(std::string_view path) { paths_.append(path).push_back('\0'); }

UnitTable UnitTableWriter::Finish() && {
  WritePendingLine();
  std::string whole;
  for (std::string* part : {&scopes_, &lines_, &functions_, &paths_}) {
    AppendNumber(part->size(), whole);
    whole += std::exchange(*part, {});
  }
  UnitTable table;
  if (whole.size() >= kLeastCompressedTableBytes) {
    std::string packed(whole.size(), '\0');
    const size_t size = ZSTD_compress(packed.data(), packed.size(), whole.data(), whole.size(), 1);
    if (ZSTD_isError(size) == 0) {
      table.unpacked_bytes_ = whole.size();
      whole.assign(packed, 0, size);
    }
  }
  table.bytes_.assign(whole.begin(), whole.end());
  return table;
}

}  // namespace everflame
