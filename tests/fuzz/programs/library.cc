// Small, but with each thing that the readers of ELF files look for. It includes no header, whose
// types would fill the DWARF.
extern "C" int imported(int, void* = nullptr);

#define PROBE(name)                                                         \
  asm volatile(                                                             \
      "990: nop; .pushsection .note.stapsdt, \"\", @note; .balign 4;"       \
      ".long 8, 992f - 991f, 3; .asciz \"stapsdt\"; 991: .quad 990b, 0, 0;" \
      ".asciz \"hotspot\", \"" name "\", \"8@%r12\"; 992: .balign 4; .popsection")

namespace subject {
namespace {

template <typename T>
struct Box {
  [[gnu::always_inline]] static T Twice(T value) { return imported(value) * 2; }
};

[[gnu::noinline]] int Hidden(int value) {
  const auto step = [&](int more) { return Box<int>::Twice(value + more) + value; };
  return value < 0 ? step(1) ^ step(2) : imported(value) + 1;
}

}  // namespace

// gcc describes this frame by expressions.
int Realigned(int length) {
  alignas(64) char aligned[64];
  return imported(Hidden(length), aligned) + imported(length, __builtin_alloca(length));
}

}  // namespace subject

void HasProbes() {
  PROBE("safepoint__begin");
  PROBE("safepoint__end");
  PROBE("vmops__begin");
  PROBE("vmops__end");
}

asm(".text; .globl label; label: nop; nop; nop; ret; mov $15, %rax; syscall");
