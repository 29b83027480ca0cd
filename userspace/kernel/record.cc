#include "userspace/kernel/record.h"

#include <algorithm>
#include <utility>

#include "bpf/abi/stack_bounds.h"
#include "userspace/base/text.h"

struct user_memory {
  const everflame::ProcessMemory& process;
};

static void read_user(const user_memory* memory, void* out, __u32 bytes, __u64 address) {
  const std::span buffer(static_cast<uint8_t*>(out), bytes);
  if (!memory->process.ReadAll(address, buffer)) std::ranges::fill(buffer, 0);
}

namespace everflame {
namespace {

static_assert(StackCopy::kPieceBytes == STACK_PIECE_BYTES);

StackCopy WithoutBytes(const user_stack& stack) {
  StackCopy copy{.goroutine = {.sp = stack.goroutine.sp, .pc = stack.goroutine.pc}};
  for (size_t i = 0; i < copy.segments.size(); ++i) {
    const stack_segment& segment = stack.segments[i];
    copy.segments[i] = {.address = segment.address,
                        .bytes_beyond = segment.top - std::min(segment.top, segment.address)};
  }
  return copy;
}

// Returns whether the sizes add up, and `visit` has accepted each section.
bool ForEachSection(Bytes sections, const auto& visit) {
  for (ByteReader reader(sections); reader.remaining() != 0;) {
    const auto header = reader.Read<section>();
    const Bytes content = reader.Take(header.bytes);
    if (!reader.ok() || header.bytes % 8 != 0 || !visit(header.tag, content)) return false;
  }
  return true;
}

void DecodeUserContext(const user_context& context, Record& record) {
  static_assert(+USER_REGISTER_COUNT == +kRegisterCount);
  for (unsigned i = 0; i < kRegisterCount; ++i) record.registers.Set(i, context.registers[i]);
  record.syscall = std::max(context.syscall, -1);
  record.file_mode = context.file_mode;
}

void DecodeStackCopy(ByteReader& reader, Record& record) {
  const auto stack = reader.Read<user_stack>();
  const Bytes unreadable = reader.Take(sizeof(stack_copy::unreadable));
  const bool has_holes = std::ranges::any_of(unreadable, std::identity());
  record.user_stack = WithoutBytes(stack);
  record.is_stack_blind = stack.segments[0].is_blind != 0;
  size_t pieces = 0;
  for (size_t i = 0; i < record.user_stack.segments.size(); ++i) {
    StackCopy::Segment& segment = record.user_stack.segments[i];
    const size_t size = stack.segments[i].bytes;
    segment.bytes = reader.Take(size);
    segment.bytes_beyond -= std::min(segment.bytes_beyond, size);
    if (has_holes) segment.unreadable = unreadable;
    segment.first_piece = std::exchange(pieces, segment_pieces(&stack.segments[i]));
    reader.Take(-size % STACK_PIECE_BYTES);
  }
}

bool DecodeSection(uint32_t tag, Bytes content, Record& record) {
  ByteReader reader(content);
  switch (tag) {
    case SECTION_WEIGHT:
      record.weight = reader.Read<int64_t>();
      break;
    case SECTION_WAIT: {
      const auto wait = reader.Read<wait_times>();
      record.wait.blocked_ns = static_cast<int64_t>(wait.blocked_ns);
      record.wait.runqueue_ns = static_cast<int64_t>(wait.runqueue_ns);
      record.wait.throttled_ns = static_cast<int64_t>(wait.throttled_ns);
      record.quota_millicores = static_cast<uint32_t>(wait.quota_millicores);
      break;
    }
    case SECTION_WAIT_END:
      record.ended = reader.Read<wait_end>();
      break;
    case SECTION_WAKE:
      record.woke = reader.Read<wake>();
      break;
    case SECTION_TOTALS:
      record.totals = reader.Read<thread_totals>();
      break;
    case SECTION_PARENT:
      record.parent_pid = static_cast<pid_t>(reader.Read<uint64_t>());
      break;
    case SECTION_PROBE:
      record.probe = reader.Read<probe_hit>();
      break;
    case SECTION_USER_CONTEXT:
      DecodeUserContext(reader.Read<user_context>(), record);
      break;
    case SECTION_KERNEL_STACK:
      record.kernel_stack = {reinterpret_cast<const uint64_t*>(content.data()), content.size() / 8};
      break;
    case SECTION_STACK_COPY:
      DecodeStackCopy(reader, record);
      break;
    case SECTION_STACK_CLUES:
      record.clues = reader.Read<stack_clues>();
      break;
    case SECTION_WAIT_TICKET:
      record.wait_ticket = static_cast<uint32_t>(reader.Read<uint64_t>());
      break;
    case SECTION_CGROUP:
      record.has_cgroups = true;
      break;
    default:  // A runtime's own.
      break;
  }
  return reader.ok();
}

}  // namespace

std::optional<Record> Record::Decode(Bytes bytes) {
  ByteReader reader(bytes);
  const auto header = reader.Read<record>();
  const auto time_ns = static_cast<int64_t>(header.time_ns);
  std::optional<Record> decoded =
      Record{.kind = static_cast<record_kind>(header.kind),
             .flags = header.flags,
             .time_ns = time_ns,
             .who = header.who,
             .tracked_since_ns = static_cast<int64_t>(header.tracked_since_ns),
             .wait = {.end_ns = time_ns},
             .sections = reader.Take(header.bytes - sizeof(header))};
  const auto decode = [&](uint32_t tag, Bytes content) {
    return DecodeSection(tag, content, *decoded);
  };
  if (!reader.ok() || !ForEachSection(decoded->sections, decode)) decoded.reset();
  return decoded;
}

Bytes Record::FindSection(uint32_t tag) const {
  Bytes found;
  ForEachSection(sections, [&](uint32_t each, Bytes content) {
    if (each == tag) found = content;
    return each != tag;
  });
  return found;
}

std::vector<std::string> Record::CgroupPaths() const {
  std::vector<std::string> paths;
  ForEachSection(sections, [&](uint32_t tag, Bytes content) {
    if (tag != SECTION_CGROUP) return true;
    std::string& path = paths.emplace_back();
    std::string_view names(reinterpret_cast<const char*>(content.data()), content.size());
    while (!names.empty() && names.front() != '\0') {
      path.insert(0, "/" + std::string(TakeUntil(names, '\0')));
    }
    return true;
  });
  return paths;
}

StackCopy Record::LocateUserStack(const ProcessMemory& memory) const {
  const user_memory target{memory};
  struct user_stack stack{};
  find_user_stack(&target, &clues, MAX_COPY_BYTES, &stack);
  return WithoutBytes(stack);
}

}  // namespace everflame
