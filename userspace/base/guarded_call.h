#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <span>
#include <thread>

// System calls on what a target controls can block for ever: a file on a hung FUSE or NFS mount, a
// page that never comes, the lock on its mappings. No flag or signal ends such a call, and handing
// each to a helper thread would cost several times as much as the call. So the caller is a fiber.
// Its thread makes the call, and if that hangs, a new thread continues the fiber.
namespace everflame {

// What a call waits for. While one hangs, others on the same subject fail at once.
struct CallSubject {
  enum class Kind : uint8_t {
    kNothing,     // The call is not guarded.
    kFileSystem,  // That of descriptor `id`.
    kTree,        // Any mount below directory `id`.
    kProcess,     // That of thread `id`.
  };
  Kind kind = Kind::kNothing;
  int id = 0;
};

using SystemCall = std::array<long, 7>;  // The number, then the arguments.

// As syscall(), but on a GuardedThread it may fail with ETIMEDOUT. The kernel may then still write
// its output, which must therefore lie in a CallBuffer().
long MakeGuardedCall(CallSubject subject, const SystemCall& call);

template <typename... Arguments>
long GuardedCall(CallSubject subject, long number, Arguments... arguments) {
  return MakeGuardedCall(subject, {number, (long)arguments...});
}

// Room for the output of this thread's next guarded call.
std::span<uint8_t> CallBuffer(size_t bytes);

// Closing a file waits for its file system too. It is put off while that hangs.
void GuardedClose(int fd);

struct HungCalls {
  uint64_t abandoned = 0;
  uint64_t returned = 0;  // Of those.
};
HungCalls CountHungCalls();

// Runs `body`, and abandons a guarded call after one to two times `timeout_ns`. The body then
// continues on a new thread, with that thread's ID, CPU clock and thread-local variables. It may
// hold a std::mutex meanwhile, but no recursive or shared one: those know their owner.
class GuardedThread {
 public:
  GuardedThread(const char* name, int64_t timeout_ns, std::function<void()> body);

 private:
  std::jthread watcher_;  // Ends when the body has.
};

}  // namespace everflame
