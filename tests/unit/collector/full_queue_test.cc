#include <gtest/gtest.h>
#include <sys/syscall.h>

#include "userspace/base/clock.h"
#include "userspace/collector/build/profile_assembler.h"
#include "userspace/collector/session/batch_queue.h"
#include "userspace/profile/names.h"
#include "userspace/profile/schema.h"
#include "userspace/runtime/hotspot/hotspot.h"
#include "userspace/unwind/file_code.h"

namespace everflame {
namespace {

// A batch that finds the queue full, and what symbolization then makes of it.
class FullBatchQueue : public testing::Test {
 protected:
  static std::shared_ptr<const ProcessLabels> Service(const char* name, std::string_view runtime) {
    return std::make_shared<ProcessLabels>(ProcessLabels{
        .service = name,
        .runtime = runtime,
        .runtimes = runtime == "jvm" ? RuntimeTypes{&HotSpotRuntime()} : RuntimeTypes()});
  }

  // The methods, leaf first, lie between libjvm.so and callers that no other stack has.
  StackPtr JavaStack(const std::vector<std::string>& methods, size_t callers = 100) {
    std::vector<Frame> frames = {{libjvm_.get(), 1}};
    for (const std::string& method : methods) frames.push_back({Method(method), 1});
    frames.resize(frames.size() + callers, {Method("App.caller"), ++stack_count_});
    return stacks_.Intern(frames, WalkEnd::kRoot);
  }

  Profile Name(size_t max_queued_bytes) {
    BatchQueue queue(max_queued_bytes);
    queue.Push({.raw = {.bytes = max_queued_bytes / 2}});
    raw_.bytes = stacks_.bytes() + raw_.samples.size() * sizeof(RawSample);
    EXPECT_GT(raw_.bytes, max_queued_bytes / 2);
    queue.Push({.raw = std::move(raw_)});
    queue.Pop();
    queue.Finish({});
    const RawBatch thinned = queue.Pop().value_or(QueuedBatch()).raw;
    EXPECT_LE(thinned.bytes, max_queued_bytes / 4);
    ProfileAssembler assembler({.types = {schema::FindType(names::kWall).value()}});
    assembler.Add(thinned);
    return assembler.Finish();
  }

  RawBatch raw_;

 private:
  const Code* Method(const std::string& name) {
    auto& code = methods_[name];
    if (!code) code = std::make_shared<NamedCode>(names::kJavaCompiledMapping, name);
    return code.get();
  }

  std::shared_ptr<FileCode> libjvm_ = std::make_shared<FileCode>("/libjvm.so", nullptr, nullptr);
  std::map<std::string, std::shared_ptr<NamedCode>> methods_;
  StackInterner stacks_;
  uint64_t stack_count_ = 0;
};

TEST_F(FullBatchQueue, KeepsEachStateOfAJvmsThreads) {
  const auto jvm = Service("App", "jvm");
  const std::string park = "jdk.internal.misc.Unsafe.park";
  const std::string locks = "java.util.concurrent.locks.";
  for (pid_t tid = 1; tid <= 200; ++tid) {
    const auto wait = [&](int64_t ms, StackPtr stack, PauseOverlap pause = {}) {
      raw_.samples.push_back(
          {.key = {.user = std::move(stack), .syscall = SYS_futex, .pause = pause},
           .process = jvm,
           .tid = tid,
           .stacks = 1,
           .blocked_ns = ms * kMillisecond});
    };
    for (int i = 0; i < 2; ++i) {
      wait(1,
           JavaStack({park, locks + "LockSupport.park", locks + "ReentrantLock.lock", "App.put"}));
      wait(10, JavaStack({park, locks + "LockSupport.park", "App.take"}));
      wait(100, JavaStack({"App.allocate"}), {PauseOverlap::Kind::kCollection, true});
    }
  }

  const Profile profile = Name(/*max_queued_bytes=*/2 << 20);

  std::map<std::string, int64_t> ms_by_state;
  for (const Profile::Sample& sample : profile.samples) {
    ms_by_state[profile.LabelValue(sample, names::kState)] += sample.values[0] / kMillisecond;
  }
  EXPECT_EQ(ms_by_state,
            (decltype(ms_by_state){{"lock", 400}, {"idle", 4000}, {"gc_pause", 40'000}}));
}

TEST_F(FullBatchQueue, LetsNoCrowdOfSleepersPushOutABusyService) {
  const auto crowd = Service("crowd", "native");
  const StackPtr asleep = JavaStack({"sleep"}, 1);
  for (pid_t tid = 2; tid <= 20'001; ++tid) {
    raw_.samples.push_back(
        {.key = {.user = asleep}, .process = crowd, .tid = tid, .blocked_ns = kSecond});
  }
  const auto busy = Service("busy", "native");
  for (int i = 0; i < 190; ++i) {
    raw_.samples.push_back(
        {.key = {.user = JavaStack({"work"})}, .process = busy, .tid = 1, .cpu_ns = 1});
  }

  const Profile profile = Name(/*max_queued_bytes=*/4 << 20);

  EXPECT_EQ(std::ranges::count_if(profile.samples,
                                  [&](const Profile::Sample& sample) {
                                    return profile.stacks[sample.stack].size() == 102;
                                  }),
            190);
}

}  // namespace
}  // namespace everflame
