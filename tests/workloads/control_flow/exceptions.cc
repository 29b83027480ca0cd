// Throws through frames that have destructors, so that the unwinder lands in each of them.
#include <ctime>

namespace {

volatile int released = 0;

struct Lease {
  ~Lease() { released = released + 1; }
};

struct Refusal {};

}  // namespace

extern "C" {

[[gnu::noinline]] void Validate() {
  if (released >= 0) throw Refusal();
}

[[gnu::noinline]] void Parse() {
  const Lease lease;
  Validate();
}

[[gnu::noinline]] void Handle() {
  const Lease lease;
  Parse();
}

[[gnu::noinline]] void Serve() {
  for (int i = 0; i < 1000; ++i) {
    try {
      Handle();
    } catch (const Refusal&) {
      released = 0;
    }
  }
}

}  // extern "C"

int main() {
  while (std::clock() < CLOCKS_PER_SEC) Serve();
}
