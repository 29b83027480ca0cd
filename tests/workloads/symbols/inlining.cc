// inlining MILLISECONDS spends that much CPU time in each of 64 stages, so that new addresses keep
// appearing. All of a stage's own code is that of the calls inlined into it.
#include <cstdio>
#include <cstdlib>
#include <ctime>

namespace mill {

constexpr int kLineOfLoop = __LINE__ + 4;
template <typename Count>
struct Stone {
  [[gnu::always_inline]] static void Turn(Count count) {
    asm volatile("1: dec %0; jnz 1b" : "+r"(count));
  }
};

namespace {

constexpr int kLineOfCall = __LINE__ + 1;
[[gnu::always_inline]] inline void Grind(long count) { Stone<long>::Turn(count); }

}  // namespace

template <int kNumber>
[[gnu::noinline]] void Stage() {
  Grind(500000 + kNumber);
}

template <int kNumber>
void RunFrom(long milliseconds) {
  const clock_t end = clock() + milliseconds * CLOCKS_PER_SEC / 1000;
  while (clock() < end) Stage<kNumber>();
  if constexpr (kNumber < 63) RunFrom<kNumber + 1>(milliseconds);
}

}  // namespace mill

int main(int, char** argv) {
  printf("loop_line %d\ncall_line %d\n", mill::kLineOfLoop, mill::kLineOfCall);
  mill::RunFrom<0>(strtol(argv[1], nullptr, 10));
}
