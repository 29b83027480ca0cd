#include "userspace/profile/idle.h"

#include "tests/unit/profile/test_profiles.h"
#include "userspace/profile/frame_owner.h"
#include "userspace/profile/view/selector.h"

namespace everflame {
namespace {

TestSample WaitOf(const std::string& state, const std::string& stack, const std::string& syscall,
                  const std::string& tid = "2") {
  return {stack, {0, 1000}, {{"state", state}, {"syscall", syscall}, {"pid", "1"}, {"tid", tid}}};
}

std::vector<std::string> IdleLabels(const std::vector<TestSample>& samples) {
  Profile profile = MakeProfile(samples);
  MarkIdle(profile);
  std::vector<std::string> values;
  values.reserve(profile.samples.size());
  for (const Profile::Sample& sample : profile.samples) {
    values.push_back(profile.LabelValue(sample, "idle"));
  }
  return values;
}

bool WaitIsIdle(const std::string& state, const std::string& stack, const std::string& syscall) {
  return IdleLabels({WaitOf(state, stack, syscall)}).at(0) == "true";
}

TEST(Idle, IsAWaitForWork) {
  const std::string pool = "java.util.concurrent.ThreadPoolExecutor.runWorker;";

  EXPECT_TRUE(
      WaitIsIdle("idle", pool + "java.util.concurrent.ThreadPoolExecutor.getTask", "futex"));
  EXPECT_TRUE(WaitIsIdle("idle", pool + "loop;java.util.concurrent.DelayQueue.take", "futex"));
  EXPECT_TRUE(WaitIsIdle("poll", pool + "io.netty.channel.nio.NioEventLoop.run", "epoll_wait"));
  EXPECT_TRUE(WaitIsIdle("poll", pool + "listen;java.net.ServerSocket.accept", "poll"));
  EXPECT_TRUE(WaitIsIdle("poll", "main;loop", "epoll_wait"));
  EXPECT_TRUE(WaitIsIdle("network", "listen", "accept4"));
  EXPECT_TRUE(WaitIsIdle("sleep", "tick", "nanosleep"));
}

TEST(Idle, IsNoWaitInTheMiddleOfWork) {
  const std::string pool = "java.util.concurrent.ThreadPoolExecutor.runWorker;";
  const std::string spark = pool + "org.apache.spark.executor.Executor$TaskRunner.run;";

  EXPECT_FALSE(WaitIsIdle("pipe", "log", "write"));
  EXPECT_FALSE(WaitIsIdle("network", "query", "recvfrom"));
  EXPECT_FALSE(WaitIsIdle("network", "java.util.TimerThread.mainLoop;query", "recvfrom"));
  EXPECT_FALSE(WaitIsIdle("runqueue", pool + "java.util.concurrent.DelayQueue.take", "futex"));
  EXPECT_FALSE(WaitIsIdle("sleep", pool + "retry", "futex"));
  EXPECT_FALSE(WaitIsIdle("idle", pool + "pay;java.util.concurrent.FutureTask.get", "futex"));
  EXPECT_FALSE(WaitIsIdle("poll", pool + "read;sun.nio.ch.SelectorImpl.select", "epoll_wait"));
  EXPECT_FALSE(WaitIsIdle("poll", spark + "read;sun.nio.ch.SelectorImpl.select", "epoll_wait"));
  EXPECT_FALSE(
      WaitIsIdle("idle", spark + "fetch;java.util.concurrent.LinkedBlockingQueue.take", ""));
}

TEST(Idle, ReadsJavasNamesOnlyInJava) {
  EXPECT_TRUE(WaitIsIdle("network", "shop.JobQueue.take@[java:compiled]", "read"));
  EXPECT_FALSE(WaitIsIdle("network", "main.ReplyQueue.take@/bin/shop", "read"));
}

TEST(Idle, OnAPipeIsAProgramsInputOrAPoolsQueue) {
  EXPECT_THAT(
      IdleLabels(
          {WaitOf("pipe", "main;input", "read", "1"), WaitOf("pipe", "run;answer", "read", "2"),
           WaitOf("pipe", "run;next", "read", "3"), WaitOf("pipe", "run;next", "read", "4")}),
      testing::ElementsAre("true", "false", "true", "true"));
}

TEST(Idle, DividesTheWaitsOfOneLabelSetAndLeavesOtherSamplesAlone) {
  TestSample judged = WaitOf("sleep", "a", "");
  judged.labels["idle"] = "false";
  const std::string task = "java.util.concurrent.ForkJoinTask.doExec";

  EXPECT_THAT(IdleLabels({WaitOf("sleep", "a", ""),
                          WaitOf("sleep", task, ""),
                          WaitOf("sleep", "b", ""),
                          WaitOf("sleep", "", ""),
                          judged,
                          {"a", {5, 0}, {{"state", "running"}}},
                          {"a", {5, 0}},
                          {"b", {0, 5}}}),
              testing::ElementsAre("true", "false", "true", "true", "false", "", "", "false"));
}

TEST(Idle, IsMarkedOnce) {
  Profile profile = MakeProfile({WaitOf("sleep", "a", ""), WaitOf("lock", "a", "")});
  MarkIdle(profile);
  const Profile once = profile;
  MarkIdle(profile);

  EXPECT_EQ(profile.label_sets, once.label_sets);
  EXPECT_EQ(profile.label_sets.size(), 2);
}

TEST(FrameOwner, FollowsTheLanguageOfTheMappingAndTheFile) {
  const std::vector<FrameSource> of_programs = {
      {"[java:compiled]", "io.shop.Cart.add"},
      {"[java:interpreted]", "net.shop.Cart.add"},
      {"[java:inlined]", "runtime.Engine.__step"},
      {"/bin/shop", "java.Parse", "", "/src/java/parse.go"},
      {"/bin/shop", "core::Engine::tick", "_ZN4core6Engine4tickEv"},
      {"/lib/libnet-shop.so", "send_order"},
      {"/lib/libshop.so", "Java_shop_Cart_add"},
      {"/bin/model", "__ocean_MOD_step"},
      {"", "io.shop.Cart.add"},
      {"", "net/shop/Cart.add"}};
  const std::vector<FrameSource> of_libraries = {
      {"[java:compiled]", "java.util.HashMap.get"},
      {"/bin/shop", "io.Copy", "", "/go/src/io/io.go"},
      {"/bin/shop", "encoding/json.Marshal", "", "/go/src/encoding/json/encode.go"},
      {"/bin/shop", "core::fmt::write", "_ZN4core3fmt5write17h0123456789abcdefE"},
      {"/bin/shop", "std::vector::push_back", "_ZNSt6vector9push_backEv"},
      {"/lib/libc.so.6", "qsort"},
      {"", "net/http.(*conn).serve"},
      {"", "java/util/HashMap.get"}};

  for (const auto& frame : of_programs) EXPECT_EQ(OwnerOf(frame), Owner::kProgram) << frame.name;
  for (const auto& frame : of_libraries) EXPECT_EQ(OwnerOf(frame), Owner::kLibrary) << frame.name;
}

TEST(Selector, TakesAStarInAThreadsNameForANumber) {
  const auto matches = [](const char* selector, const char* value) {
    return Selector::Parse(selector)->Matches([&](std::string_view) { return value; });
  };

  EXPECT_TRUE(matches(R"({thread="http-worker-*"})", "http-worker-17"));
  EXPECT_TRUE(matches(R"({thread="http-worker-*"})", "http-worker-*"));
  EXPECT_TRUE(matches(R"({thread="pool-2-thread-*"})", "pool-2-thread-5"));
  EXPECT_FALSE(matches(R"({thread="http-worker-*"})", "http-worker-main"));
  EXPECT_FALSE(matches(R"({thread="http-worker-*"})", "http-worker-"));
  EXPECT_FALSE(matches(R"({thread!="http-worker-*"})", "http-worker-17"));
  EXPECT_FALSE(matches(R"({process="worker-*"})", "worker-17"));
}

TEST(Selector, SplitsIntoProcessesAndWhatLiesWithinThem) {
  const Selector selector = *Selector::Parse(R"(pid="1", state!~`a\d`, idle!="true", app='"')");

  EXPECT_EQ(selector.OfProcesses().ToString(), R"({pid="1",app="\""})");
  EXPECT_EQ(selector.WithinProcesses().ToString(), R"({state!~"a\\d",idle!="true"})");
}

}  // namespace
}  // namespace everflame
