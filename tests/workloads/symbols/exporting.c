// With -DLIBRARY, a library whose exported function works through one that is not exported, and
// that through a PLT stub. Otherwise its caller.
#include <time.h>

int tiny_step(int value);
void serve_requests(void);

#ifdef LIBRARY
int tiny_step(int value) { return value + 1; }

static __attribute__((noinline)) void unexported(void) {
  for (int i = 0; i < 500000;) i = tiny_step(i);
}

void serve_requests(void) {
  while (clock() < CLOCKS_PER_SEC / 2) unexported();
}
#else
int main(void) {
  serve_requests();
  return 0;
}
#endif
