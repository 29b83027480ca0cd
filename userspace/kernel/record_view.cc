#include "userspace/kernel/record_view.h"

namespace everflame {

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
  for (size_t i = 0; i < view.user_stack.segments.size(); ++i) {
    const stack_segment& segment = view->segments[i];
    view.user_stack.segments[i] = {.address = segment.address, .bytes = reader.Take(segment.bytes)};
    reader.Take(-segment.bytes % STACK_PIECE_BYTES);
  }
  view.user_stack.goroutine = {.sp = view->goroutine.sp, .pc = view->goroutine.pc};
  return reader.ok() ? std::optional(view) : std::nullopt;
}

Registers RecordView::UserRegisters() const {
  static_assert(+USER_REGISTER_COUNT == +kRegisterCount);
  Registers registers;
  for (unsigned i = 0; i < kRegisterCount; ++i) registers.Set(i, header->registers[i]);
  return registers;
}

}  // namespace everflame
