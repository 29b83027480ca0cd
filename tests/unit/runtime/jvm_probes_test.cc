#include <gmock/gmock.h>

#include "userspace/base/clock.h"
#include "userspace/runtime/hotspot/probes/pause_log.h"

namespace everflame::hotspot {
namespace {

using Kind = PauseOverlap::Kind;
constexpr int64_t kMs = kMillisecond;

void AddPause(PauseLog& log, int64_t begin_ms, int64_t work_ms, int64_t end_ms, bool collects) {
  log.Begin(begin_ms * kMs);
  log.Operate(work_ms * kMs, collects);
  log.End(end_ms * kMs);
}

TEST(PauseLog, TimesCollectionsFromTheMomentThatAllThreadsStandStill) {
  PauseLog log;
  AddPause(log, 10, 50, 51, true);
  AddPause(log, 60, 61, 70, false);
  log.Operate(80 * kMs, true);  // Outside a safepoint.
  log.End(90 * kMs);
  log.Begin(100 * kMs);  // Its end is lost.
  log.Operate(101 * kMs, true);
  AddPause(log, 200, 201, 204, true);

  EXPECT_THAT(log.TakeCollections(), testing::ElementsAre(1 * kMs, 3 * kMs));
  EXPECT_THAT(log.TakeCollections(), testing::IsEmpty());
}

TEST(PauseLog, MatchesWaitsWithThePausesThatCoverThem) {
  PauseLog log;
  EXPECT_EQ(log.Overlap(0, kMs).kind, Kind::kUnknown);
  AddPause(log, 10, 11, 30, true);
  AddPause(log, 31, 32, 35, false);
  log.Begin(500 * kMs);
  log.Operate(501 * kMs, true);

  EXPECT_EQ(log.Overlap(11 * kMs, 31 * kMs), (PauseOverlap{Kind::kCollection, true}));
  EXPECT_EQ(log.Overlap(29 * kMs, 35 * kMs), (PauseOverlap{Kind::kSafepoint, true}));
  EXPECT_EQ(log.Overlap(0, 400 * kMs), (PauseOverlap{Kind::kCollection, false}));
  EXPECT_EQ(log.Overlap(40 * kMs, 50 * kMs).kind, Kind::kNone);
  EXPECT_EQ(log.Overlap(502 * kMs, 900 * kMs), (PauseOverlap{Kind::kCollection, true}));
  EXPECT_FALSE(log.Overlap(450 * kMs, 900 * kMs).coincides);
  EXPECT_TRUE(log.OverlapOfPreemption(10 * kMs, 14 * kMs).preempted);
  EXPECT_FALSE(log.OverlapOfPreemption(29 * kMs, 35 * kMs).preempted);
}

TEST(IsCollection, KnowsTheOperationsOfEveryCollector) {
  for (const char* name :
       {"G1CollectForAllocation", "G1PauseRemark", "CGC_Operation", "GenCollectFull",
        "SerialGCCollect", "ParallelGCFailedAllocation", "CollectForMetadataAllocation",
        "ZMarkStartYoung", "XMarkEnd", "ShenandoahInitMark", "CMS_Final_Remark"}) {
    EXPECT_TRUE(IsCollection(name)) << name;
  }
  for (const char* name : {"ThreadDump", "RevokeBias", "GetAllStackTraces", "GC_HeapInspection",
                           "ZombieAll", "ZVerify", "Cleanup", ""}) {
    EXPECT_FALSE(IsCollection(name)) << name;
  }
}

}  // namespace
}  // namespace everflame::hotspot
