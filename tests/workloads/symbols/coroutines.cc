// Four kinds of coroutine call Weigh, each for a tenth of a second.
#include <coroutine>
#include <ctime>
#include <initializer_list>

namespace shop {

struct Job {
  struct promise_type {
    Job get_return_object() { return {std::coroutine_handle<promise_type>::from_promise(*this)}; }
    std::suspend_always initial_suspend() { return {}; }
    std::suspend_always final_suspend() noexcept { return {}; }
    void return_void() {}
    void unhandled_exception() {}
  };
  std::coroutine_handle<> handle;
};

[[gnu::noinline]] void Weigh() {
  for (const clock_t end = clock() + CLOCKS_PER_SEC / 10; clock() < end;) {
    for (int i = 0; i < 500000; ++i) asm volatile("");
  }
}

struct WeighsAtItsEnd {
  [[gnu::always_inline]] ~WeighsAtItsEnd() { Weigh(); }
};

[[gnu::noinline]] Job checkout(int) { co_return Weigh(); }

struct Till {
  template <typename Coin>
  [[gnu::noinline]] Job pay(Coin) const {
    co_return Weigh();
  }
};

[[gnu::noinline]] static Job restock() { co_return Weigh(); }

[[gnu::noinline]] Job abandon() {
  const WeighsAtItsEnd local;
  co_await std::suspend_always{};
}

}  // namespace shop

int main() {
  const shop::Till till;
  for (const shop::Job job : {shop::checkout(1), till.pay(1L), shop::restock(), shop::abandon()}) {
    job.handle.resume();
    job.handle.destroy();
  }
}
