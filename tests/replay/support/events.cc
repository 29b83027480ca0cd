#include "tests/replay/support/events.h"

namespace everflame::replay {
namespace {

constexpr std::pair<record_kind, pb::Record::Kind> kRecordKinds[] = {
    {RECORD_ON_CPU, pb::Record::ON_CPU},
    {RECORD_WAIT, pb::Record::WAIT},
    {RECORD_CHECKPOINT, pb::Record::CHECKPOINT},
    {RECORD_EXIT, pb::Record::EXIT},
    {RECORD_DEAD, pb::Record::DEAD},
    {RECORD_FORK, pb::Record::FORK},
    {RECORD_EXEC, pb::Record::EXEC},
    {RECORD_EXITING, pb::Record::EXITING},
    {RECORD_LARGE_LIBRARY, pb::Record::LARGE_LIBRARY},
    {RECORD_PAUSE_POINT, pb::Record::PAUSE_POINT},
    {RECORD_ALLOCATION, pb::Record::ALLOCATION},
    {RECORD_WAKE, pb::Record::WAKE}};

constexpr std::pair<record_flag, pb::Record::Flag> kRecordFlags[] = {
    {FLAG_USER_STACK, pb::Record::HAS_USER_STACK},
    {FLAG_KERNEL_THREAD, pb::Record::IS_KERNEL_THREAD},
    {FLAG_EXITING, pb::Record::IS_EXITING},
    {FLAG_SAME_STACK, pb::Record::HAS_SAME_STACK},
    {FLAG_COMPAT_SYSCALL, pb::Record::IN_COMPAT_SYSCALL},
    {FLAG_UNINTERRUPTIBLE, pb::Record::IS_UNINTERRUPTIBLE},
    {FLAG_IO_WAIT, pb::Record::IN_IO_WAIT},
    {FLAG_EXCLUDED, pb::Record::IS_EXCLUDED},
    {FLAG_STOPPED, pb::Record::IS_STOPPED},
    {FLAG_RENAMED, pb::Record::WAS_RENAMED},
    {FLAG_LAST_THREAD, pb::Record::IS_LAST_THREAD}};

constexpr std::pair<MappingEvent::Kind, pb::MappingEvent::Kind> kMappingKinds[] = {
    {MappingEvent::Kind::kMapped, pb::MappingEvent::MAPPED},
    {MappingEvent::Kind::kExec, pb::MappingEvent::EXEC},
    {MappingEvent::Kind::kLost, pb::MappingEvent::LOST},
    {MappingEvent::Kind::kCpuAdded, pb::MappingEvent::CPU_ADDED},
    {MappingEvent::Kind::kCpuUnwatched, pb::MappingEvent::CPU_UNWATCHED}};

// Fields that have the same name on both sides.
// NOLINTBEGIN(bugprone-macro-parentheses,bugprone-narrowing-conversions)
#define THREAD_FIELDS(F) \
  F(thread_key)          \
  F(process_start_ns) F(exec_count) F(pid) F(tid) F(inner_pid) F(inner_tid) F(code_pages)
#define TOTALS_FIELDS(F) F(cpu_ns) F(blocked_ns) F(runqueue_ns) F(blocked_unseen_ns)
#define CLUES_FIELDS(F) \
  F(sp)                 \
  F(goroutine_register) F(thread_pointer) F(main_stack_top) F(signal_stack) F(signal_stack_bytes)
#define WAIT_END_FIELDS(F) F(blocked_weight_ns) F(woken_ns) F(waker)
#define WAKE_FIELDS(F) \
  F(thread_key) F(woken_ns) F(handed_ns) F(handed_futex) F(futex) F(giver_key) F(giver_handed_ns)
#define RECORD_FIELDS(F) F(time_ns) F(syscall) F(file_mode) F(parent_pid) F(wait_ticket)
#define MAPPING_FIELDS(F) F(start) F(end) F(file_offset) F(device) F(inode) F(path)
#define STORE(field) to.set_##field(from.field);
#define LOAD(field) to.field = from.field();
#define CONVERSIONS(Ours, Stored, FIELDS)                    \
  void Store(const Ours& from, Stored& to) { FIELDS(STORE) } \
  void Load(const Stored& from, Ours& to) { FIELDS(LOAD) }

CONVERSIONS(thread_identity, pb::Record::Thread, THREAD_FIELDS)
CONVERSIONS(thread_totals, pb::Record::Totals, TOTALS_FIELDS)
CONVERSIONS(stack_clues, pb::Record::StackClues, CLUES_FIELDS)
CONVERSIONS(wait_end, pb::Record::WaitEnd, WAIT_END_FIELDS)
CONVERSIONS(wake, pb::Record::Wake, WAKE_FIELDS)
CONVERSIONS(KernelRecord, pb::Record, RECORD_FIELDS)
CONVERSIONS(Mapping, pb::Mapping, MAPPING_FIELDS)
// NOLINTEND(bugprone-macro-parentheses,bugprone-narrowing-conversions)

StackCopy LoadStack(const pb::Record& from, std::vector<uint8_t>& unreadable) {
  StackCopy stack{.goroutine = {from.goroutine_sp(), from.goroutine_pc()}};
  unreadable.assign(2 * MAX_STACK_PIECES / 8, 0);
  for (int i = 0; i < std::min(from.stack_size(), 2); ++i) {
    const pb::Record::StackSegment& stored = from.stack(i);
    const uint64_t end = stored.address() + stored.bytes().size();
    stack.segments[i] = {.address = stored.address(),
                         .bytes = AsBytes(stored.bytes()),
                         .bytes_beyond = stored.top() - std::min(stored.top(), end),
                         .unreadable = unreadable,
                         .first_piece = static_cast<size_t>(i) * MAX_STACK_PIECES};
    for (const uint32_t offset : stored.unreadable_offsets()) {
      const size_t piece = stack.segments[i].first_piece + offset / STACK_PIECE_BYTES;
      unreadable.at(piece / 8) |= 1 << piece % 8;
    }
  }
  return stack;
}

}  // namespace

void StoreRecord(const KernelRecord& from, pb::Record& to) {
  for (const auto& [ours, stored] : kRecordKinds) {
    if (from.kind == ours) to.set_kind(stored);
  }
  for (const auto& [ours, stored] : kRecordFlags) {
    if (from.Has(ours)) to.add_flags(stored);
  }
  Store(from, to);
  Store(from.who, *to.mutable_thread());
  Store(from.totals, *to.mutable_totals());
  Store(from.clues, *to.mutable_clues());
  Store(from.ended, *to.mutable_ended());
  Store(from.woke, *to.mutable_woke());
  const auto name = [](const char* text) { return std::string(text, strnlen(text, NAME_BYTES)); };
  to.mutable_thread()->set_thread_name(name(from.who.thread_name));
  to.mutable_thread()->set_process_name(name(from.who.process_name));
  to.mutable_totals()->set_tracked_since_ns(from.tracked_since_ns);
  if (from.IsProbeHit()) {
    to.mutable_probe()->set_subject(from.probe.subject);
    to.mutable_probe()->set_bytes(from.weight);
  } else {
    to.set_weight_ns(from.weight);
  }
  to.set_wait_blocked_ns(from.wait.blocked_ns);
  to.set_wait_runqueue_ns(from.wait.runqueue_ns);
  for (unsigned i = 0; i < kRegisterCount && from.registers.Get(i); ++i)
    to.add_registers(*from.registers.Get(i));
  to.mutable_kernel_stack()->Add(from.kernel_stack.begin(), from.kernel_stack.end());
  to.set_goroutine_sp(from.user_stack.goroutine.sp);
  to.set_goroutine_pc(from.user_stack.goroutine.pc);
  for (const StackCopy::Segment& copy : from.user_stack.segments) {
    pb::Record::StackSegment& segment = *to.add_stack();
    segment.set_address(copy.address);
    segment.set_top(copy.address + copy.bytes.size() + copy.bytes_beyond);
    segment.set_bytes(copy.bytes.data(), copy.bytes.size());
    for (size_t offset = 0; offset < copy.bytes.size(); offset += STACK_PIECE_BYTES) {
      if (copy.IsUnreadable(offset)) segment.add_unreadable_offsets(offset);
    }
  }
  to.mutable_stack(0)->set_is_blind(from.is_stack_blind);
}

KernelRecord LoadRecord(const pb::Record& from, uint64_t cookie, std::vector<uint8_t>& unreadable) {
  const auto number = [](uint64_t value) { return static_cast<int64_t>(value); };
  KernelRecord to{
      .tracked_since_ns = number(from.totals().tracked_since_ns()),
      .weight = number(from.has_probe() ? from.probe().bytes() : from.weight_ns()),
      .wait = {number(from.time_ns()), number(from.wait_blocked_ns()),
               number(from.wait_runqueue_ns())},
      .probe = {cookie, from.probe().subject()},
      .kernel_stack = {from.kernel_stack().data(), static_cast<size_t>(from.kernel_stack_size())},
      .user_stack = LoadStack(from, unreadable),
      .is_stack_blind = from.stack_size() > 0 && from.stack(0).is_blind()};
  Load(from.ended(), to.ended);
  Load(from.woke(), to.woke);
  if (!from.has_ended() && to.wait.length_ns() > 0) {
    to.ended.blocked_weight_ns = to.weight == to.wait.length_ns()
                                     ? to.wait.blocked_ns
                                     : to.weight * to.wait.blocked_ns / to.wait.length_ns();
  }
  for (const auto& [ours, stored] : kRecordKinds) {
    if (from.kind() == stored) to.kind = ours;
  }
  for (const auto& [ours, stored] : kRecordFlags) {
    if (std::ranges::count(from.flags(), stored) != 0) to.flags |= ours;
  }
  Load(from, to);
  Load(from.thread(), to.who);
  Load(from.totals(), to.totals);
  Load(from.clues(), to.clues);
  to.syscall = std::max(to.syscall, -1);
  from.thread().thread_name().copy(to.who.thread_name, NAME_BYTES);
  from.thread().process_name().copy(to.who.process_name, NAME_BYTES);
  for (int i = 0; i < std::min<int>(from.registers_size(), kRegisterCount); ++i)
    to.registers.Set(i, from.registers(i));
  return to;
}

void StoreMappingEvent(const MappingEvent& from, pb::MappingEvent& to) {
  for (const auto& [ours, stored] : kMappingKinds) {
    if (from.kind == ours) to.set_kind(stored);
  }
  to.set_pid(from.pid);
  to.set_time_ns(from.time_ns);
  Store(from.mapping, *to.mutable_mapping());
  for (const Mapping& origin : from.mapping.origins) {
    Store(origin, *to.mutable_mapping()->add_origins());
  }
}

MappingEvent LoadMappingEvent(const pb::MappingEvent& from) {
  MappingEvent to{.pid = from.pid(), .time_ns = from.time_ns()};
  for (const auto& [ours, stored] : kMappingKinds) {
    if (from.kind() == stored) to.kind = ours;
  }
  Load(from.mapping(), to.mapping);
  for (const pb::Mapping& origin : from.mapping().origins()) {
    Load(origin, to.mapping.origins.emplace_back());
  }
  return to;
}

}  // namespace everflame::replay
