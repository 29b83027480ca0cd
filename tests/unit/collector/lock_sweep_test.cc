// Confirming a deadlock. The kernel's part is played here, since a real one cannot be made to lose
// a ticket, or to run a thread at the right moment.
#include <gtest/gtest.h>
#include <linux/futex.h>
#include <sys/syscall.h>

#include <set>

#include "userspace/collector/record/recorder.h"
#include "userspace/profile/names.h"

namespace everflame {
namespace {

// Threads 1 and 2 of our own process each wait for a mutex that the other has.
class TwoThreadsAtMutexes : public testing::Test, private KernelControl {
 protected:
  using Tids = std::set<pid_t>;

  TwoThreadsAtMutexes() {
    recorder_.SetRates({.wait_threshold_ns = kMillisecond});
    for (uint32_t tid = 1; tid <= 2; ++tid) {
      auto& mutex = awaited_by[tid].__data;
      mutex.__lock = 2;
      mutex.__owner = static_cast<int>(3 - tid);
      mutex.__nusers = 1;
    }
  }

  // Returns those that are labelled as deadlocked. The threads that `have_run` are in a new wait.
  Tids Sweep(const Tids& have_run) {
    now_ns_ += kSecond;
    recorder_.ExpectSweep(Recorder::Sweep::kEndOfBatch);
    for (uint32_t tid = 1; tid <= 2; ++tid) {
      recorder_.OnRecord(CheckpointOf(tid, have_run.contains(static_cast<pid_t>(tid))));
    }
    void_tickets_ = voided_after_checkpoints;
    Tids deadlocked;
    for (const RawSample& sample : recorder_.TakeBatch(now_ns_, kSecond, false).samples) {
      for (const auto& [name, value] : sample.key.labels.all()) {
        if (name == names::kDeadlock) deadlocked.insert(sample.tid);
      }
    }
    void_tickets_.clear();
    return deadlocked;
  }

  std::array<pthread_mutex_t, 3> awaited_by{};
  std::set<uint32_t> voided_after_checkpoints;  // A thread's ticket is its tid.

 private:
  Record CheckpointOf(uint32_t tid, bool is_new_wait) {
    const auto pid = static_cast<uint32_t>(getpid());
    const int64_t lived_ns = now_ns_ - start_ns_;
    Record record{
        .kind = RECORD_CHECKPOINT,
        .flags = is_new_wait ? uint16_t{0} : uint16_t{FLAG_SAME_STACK},
        .time_ns = now_ns_,
        .who = {.thread_key = tid, .pid = pid, .tid = tid, .inner_pid = pid, .inner_tid = tid},
        .tracked_since_ns = start_ns_,
        .wait = {.end_ns = now_ns_, .blocked_ns = lived_ns},
        .totals = {.blocked_ns = static_cast<uint64_t>(lived_ns)},
        .syscall = SYS_futex,
        .wait_ticket = is_new_wait ? tid : 0};
    record.registers.Set(kSyscallArgumentRegisters[0],
                         reinterpret_cast<uint64_t>(&awaited_by[tid]));
    record.registers.Set(kSyscallArgumentRegisters[1], FUTEX_WAIT_PRIVATE);
    record.registers.Set(kSyscallArgumentRegisters[2], 2);
    return record;
  }

  bool StillWaits(uint32_t ticket) const override { return !void_tickets_.contains(ticket); }
  bool HasPendingExec(pid_t) override { return false; }
  void SetBlindCopyBytes(size_t, size_t) override {}
  bool Exclude(const thread_identity&) override { return false; }
  void Readmit(const thread_identity&) override {}
  std::shared_ptr<const Uprobes::Attachment> AttachUprobes(Uprobes::Request) override { return {}; }
  size_t CountUprobeAttachments() const override { return 0; }

  const int64_t start_ns_ = MonotonicNs();
  int64_t now_ns_ = start_ns_;
  std::set<uint32_t> void_tickets_;
  Recorder recorder_{{}, *this};
};

TEST_F(TwoThreadsAtMutexes, AreNoDeadlockIfOneRunsWhileTheOwnersAreRead) {
  voided_after_checkpoints = {2};
  EXPECT_EQ(Sweep({1, 2}), Tids{});
  EXPECT_EQ(Sweep({2}), Tids{});

  voided_after_checkpoints = {};
  EXPECT_EQ(Sweep({2}), (Tids{1, 2}));
}

TEST_F(TwoThreadsAtMutexes, TakeASecondSweepIfAnOldWaitHasLostItsTicket) {
  awaited_by[2].__data.__owner = 0;
  EXPECT_EQ(Sweep({1, 2}), Tids{});

  awaited_by[2].__data.__owner = 1;
  voided_after_checkpoints = {1};
  EXPECT_EQ(Sweep({2}), Tids{});
  EXPECT_EQ(Sweep({2}), (Tids{1, 2}));
  EXPECT_EQ(Sweep({}), (Tids{1, 2}));
}

TEST_F(TwoThreadsAtMutexes, StayDeadlockedIfAnOwnerCanNoLongerBeRead) {
  EXPECT_EQ(Sweep({1, 2}), (Tids{1, 2}));

  awaited_by[1].__data.__owner = 0;
  EXPECT_EQ(Sweep({}), (Tids{1, 2}));
}

TEST_F(TwoThreadsAtMutexes, HaveTheirOwnersReadAgainAtEachSweep) {
  EXPECT_EQ(Sweep({1, 2}), (Tids{1, 2}));

  awaited_by[1].__data.__owner = 99;
  EXPECT_EQ(Sweep({}), Tids{});
}

}  // namespace
}  // namespace everflame
