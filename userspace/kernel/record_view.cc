#include "userspace/kernel/record_view.h"

#include <algorithm>
#include <utility>

#include "bpf/abi/stack_bounds.h"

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

}  // namespace

std::optional<RecordView> RecordView::Parse(Bytes bytes) {
  ByteReader reader(bytes);
  RecordView view;
  view.header = reinterpret_cast<const record*>(reader.Take(sizeof(record)).data());
  if (!reader.ok()) return std::nullopt;
  if (view.Has(FLAG_KERNEL_STACK)) {
    const Bytes frames = reader.Take(KERNEL_STACK_BYTES);
    view.kernel_stack = {reinterpret_cast<const uint64_t*>(frames.data()),
                         std::min<size_t>(view->kernel_frames, frames.size() / sizeof(uint64_t))};
  }
  view.user_stack = WithoutBytes(view->stack);
  const bool has_holes = std::ranges::any_of(view->unreadable, std::identity());
  size_t pieces = 0;
  for (size_t i = 0; i < view.user_stack.segments.size(); ++i) {
    StackCopy::Segment& segment = view.user_stack.segments[i];
    const size_t size = view->stack.segments[i].bytes;
    segment.bytes = reader.Take(size);
    segment.bytes_beyond -= std::min(segment.bytes_beyond, size);
    if (has_holes) segment.unreadable = view->unreadable;
    segment.first_piece = std::exchange(pieces, segment_pieces(&view->stack.segments[i]));
    reader.Take(-size % STACK_PIECE_BYTES);
  }
  return reader.ok() ? std::optional(view) : std::nullopt;
}

StackCopy RecordView::LocateUserStack(const ProcessMemory& memory) const {
  const user_memory target{memory};
  struct user_stack stack{};
  find_user_stack(&target, &header->clues, MAX_COPY_BYTES, &stack);
  return WithoutBytes(stack);
}

Registers RecordView::UserRegisters() const {
  static_assert(+USER_REGISTER_COUNT == +kRegisterCount);
  Registers registers;
  for (unsigned i = 0; i < kRegisterCount; ++i) registers.Set(i, header->registers[i]);
  return registers;
}

}  // namespace everflame
