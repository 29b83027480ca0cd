#include "userspace/process/syscalls.h"

#include <fmt/core.h>

#include <algorithm>
#include <span>

namespace everflame {
namespace {

struct Syscall {
  int number;
  const char* name;
};

constexpr Syscall kNativeSyscalls[] = {
#include "syscalls_64.inc"
};
constexpr Syscall kCompatSyscalls[] = {
#include "syscalls_32.inc"
};

}  // namespace

std::string SyscallName(int number, bool compat) {
  using Table = std::span<const Syscall>;
  const Table table = compat ? Table(kCompatSyscalls) : Table(kNativeSyscalls);
  const auto found = std::ranges::lower_bound(table, number, {}, &Syscall::number);
  if (found != table.end() && found->number == number) return found->name;
  // A program can ask for any number, and labels must stay few.
  constexpr int kLastPlausible = 1023;
  return number <= kLastPlausible ? fmt::format("syscall_{}", number) : "invalid";
}

}  // namespace everflame
