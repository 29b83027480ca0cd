#include <fcntl.h>
#include <gtest/gtest.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include "userspace/base/clock.h"
#include "userspace/base/descriptor.h"
#include "userspace/base/guarded_call.h"
#include "userspace/process/memory.h"

namespace everflame {
namespace {

TEST(ProcessMemory, GivesUpOnAPageThatNeverComes) {
  Descriptor faults(static_cast<int>(syscall(SYS_userfaultfd, O_CLOEXEC)));
  if (!faults) GTEST_SKIP() << "userfaultfd needs root";
  const auto page = reinterpret_cast<uint64_t>(
      mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  uffdio_api api{.api = UFFD_API};
  uffdio_register range{.range = {page, 4096}, .mode = UFFDIO_REGISTER_MODE_MISSING};
  ASSERT_EQ(ioctl(faults.get(), UFFDIO_API, &api), 0);
  ASSERT_EQ(ioctl(faults.get(), UFFDIO_REGISTER, &range), 0);
  const ProcessMemory memory(getpid());

  const GuardedThread thread("test", 200 * kMillisecond, [&] {
    EXPECT_EQ(memory.Read<int>(page), std::nullopt);
    faults = Descriptor();
    while (CountHungCalls().returned < CountHungCalls().abandoned) usleep(1000);
    EXPECT_EQ(memory.Read<int>(page), 0);
  });
}

}  // namespace
}  // namespace everflame
