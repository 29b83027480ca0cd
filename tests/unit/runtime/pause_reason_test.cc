#include "userspace/runtime/hotspot/probes/pause_reason.h"

#include <gtest/gtest.h>

#include "userspace/unwind/file_code.h"

namespace everflame {
namespace {

using Kind = PauseOverlap::Kind;

std::string_view StateOf(std::vector<std::string_view> functions, PauseOverlap pause,
                         bool under_java = true) {
  const FileCode libjvm("/jdk/lib/server/libjvm.so", nullptr, nullptr);
  const NamedCode method("[java:compiled]", "App.run");
  Stack stack{.frames = {{.code = &libjvm}}};
  if (under_java) stack.frames.push_back({.code = &method});
  return hotspot::PauseReason(stack, pause, functions).value_or("own");
}

TEST(PauseReason, NamesThePauseThatStoppedAJavaThread) {
  EXPECT_EQ(StateOf({"SafepointSynchronize::block"}, {Kind::kCollection}), "gc_pause");
  EXPECT_EQ(StateOf({"SafepointSynchronize::block"}, {Kind::kSafepoint}), "safepoint");
  EXPECT_EQ(StateOf({"Mutex::lock", "MemAllocator::allocate"}, {Kind::kCollection}), "gc_pause");
  EXPECT_EQ(StateOf({"syscall"}, {Kind::kCollection, /*coincides=*/true}), "gc_pause");
}

TEST(PauseReason, GoesByTheFramesWithoutProbes) {
  EXPECT_EQ(StateOf({"SafepointSynchronize::block"}, {}), "safepoint");
  EXPECT_EQ(StateOf({"VMThread::execute", "JVM_GC"}, {}), "gc_pause");
}

TEST(PauseReason, LeavesThreadsThatWouldHaveWaitedAnyway) {
  EXPECT_EQ(StateOf({"Parker::park"}, {Kind::kCollection, /*coincides=*/true}), "own");
  EXPECT_EQ(
      StateOf({"ShenandoahPacer::pace_for_alloc", "MemAllocator::allocate"}, {Kind::kCollection}),
      "own");
  EXPECT_EQ(StateOf({"VMThread::execute", "Handshake::execute"}, {Kind::kNone}), "own");
  EXPECT_EQ(StateOf({"VMThread::execute"}, {Kind::kCollection}, /*under_java=*/false), "own");
}

}  // namespace
}  // namespace everflame
