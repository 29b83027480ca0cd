#include "userspace/base/guarded_call.h"
#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/syscall.h>
#include "userspace/base/clock.h"
#include "userspace/base/descriptor.h"

namespace everflame {
namespace {

void RunGuarded(std::function<void()> body) {
  const GuardedThread thread("test", 20 * kMillisecond, std::move(body));
}

TEST(GuardedThread, GoesOnWithoutACallThatHangsAndTriesAgainOnceItHasReturned) {
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  const Descriptor reader(ends[0]);
  const Descriptor writer(ends[1]);
  const HungCalls before = CountHungCalls();
  const auto read_byte = [&] {
    const uint8_t* byte = CallBuffer(1).data();
    const CallSubject pipes{CallSubject::Kind::kFileSystem, reader.get()};
    return GuardedCall(pipes, SYS_read, reader.get(), byte, 1) == 1 ? int{*byte} : -errno;
  };

  const GuardedThread thread("test", 40 * kMillisecond, [&] {
    const std::string own(100, 'x');
    for (uint64_t round = 1; round <= 3; ++round) {
      const pid_t tid = gettid();
      EXPECT_EQ(read_byte(), -ETIMEDOUT);
      EXPECT_NE(gettid(), tid);
      EXPECT_EQ(read_byte(), -ETIMEDOUT);
      EXPECT_EQ(CountHungCalls().abandoned, before.abandoned + round);  // The second was not made.

      ASSERT_EQ(write(writer.get(), "ab", 2), 2);
      while (CountHungCalls().returned < before.returned + round) usleep(1000);
      EXPECT_EQ(read_byte(), 'b');
    }
    EXPECT_EQ(own, std::string(100, 'x'));
  });
}

class HungPipe : public testing::Test {
 protected:
  HungPipe() {
    std::array<int, 2> ends{};
    EXPECT_EQ(pipe(ends.data()), 0);
    reader_ = Descriptor(ends[0]);
    writer_ = Descriptor(ends[1]);
  }
  ~HungPipe() override { Release(); }

  long Read() {
    return GuardedCall({CallSubject::Kind::kFileSystem, reader_.get()}, SYS_read, reader_.get(),
                       CallBuffer(1).data(), 1);
  }
  void Release() {
    writer_ = Descriptor();
    while (CountHungCalls().returned < CountHungCalls().abandoned) usleep(1000);
  }

  Descriptor reader_;
  Descriptor writer_;
};

// Only an optimising compiler keeps errno's address, so this file is optimised.
TEST_F(HungPipe, LeavesTheBodyWithTheErrnoOfItsNewThread) {
  const GuardedThread thread("test", 20 * kMillisecond, [&] {
    errno = 0;
    EXPECT_EQ(Read(), -1);
    EXPECT_EQ(close(-1), -1);
    EXPECT_EQ(errno, EBADF);
  });
}

TEST_F(HungPipe, HasItsDescriptorsClosedOnlyOnceTheCallReturnsEvenAfterTheBodyHasEnded) {
  const int other = dup(reader_.get());
  RunGuarded([&] {
    EXPECT_EQ(Read(), -1);
    GuardedClose(other);
  });

  EXPECT_NE(fcntl(other, F_GETFD), -1);
  Release();
  EXPECT_EQ(fcntl(other, F_GETFD), -1);
}

TEST_F(HungPipe, LetsAnExceptionBeCaughtAcrossTheChangeOfThreads) {
  bool caught = false;
  RunGuarded([&] {
    try {
      if (Read() == -1) throw std::runtime_error("timed out");
    } catch (const std::runtime_error&) {
      caught = true;
    }
  });

  EXPECT_TRUE(caught);
}

TEST(GuardedThread, WaitsForACallThatIsOnlyBusy) {
  const Descriptor zeros(open("/dev/zero", O_RDONLY | O_CLOEXEC));
  const GuardedThread thread("test", kMillisecond, [&] {
    constexpr long kBytes = 128 << 20;
    const CallSubject devices{CallSubject::Kind::kFileSystem, zeros.get()};
    EXPECT_EQ(GuardedCall(devices, SYS_read, zeros.get(), CallBuffer(kBytes).data(), kBytes),
              kBytes);
  });
}

}  // namespace
}  // namespace everflame
