#include <gmock/gmock.h>

#include "exporters/prometheus/pod_metrics.h"
#include "exporters/push/pod_traces.h"

namespace everflame {
namespace {

PodStart StartOfWorkload(const std::string& workload) {
  return {.uid = "41414141-4242-4343-4444-" + fmt::format("{:012}", workload.size()),
          .namespace_name = "shop",
          .name = workload + "-0",
          .workload = workload,
          .steps = {10 * kSecond, 11 * kSecond, 13 * kSecond, 0, 0, 0}};
}

// As "WORKLOAD/PHASE", with the count and the sum.
std::map<std::string, std::pair<uint64_t, double>> PhaseSeries(PodMetrics& metrics,
                                                               int64_t now_ns) {
  std::map<std::string, std::pair<uint64_t, double>> all;
  for (const prometheus::ClientMetric& series : metrics.Collect(now_ns).metric) {
    all[series.label[1].value + "/" + series.label[2].value] = {series.histogram.sample_count,
                                                                series.histogram.sample_sum};
  }
  return all;
}

TEST(PodMetrics, BeginAtZeroAndHaveATotalOnlyForPodsThatBecameReady) {
  PodMetrics metrics;
  PodStart start = StartOfWorkload("web");
  metrics.Expect(start, 0);
  EXPECT_THAT(PhaseSeries(metrics, 0).at("web/total"), testing::Pair(0, 0));
  metrics.Add(start, 0);
  start.steps[kReady] = 20 * kSecond;
  metrics.Add(start, 0);
  EXPECT_THAT(PhaseSeries(metrics, 0).at("web/started"), testing::Pair(2, 4));
  EXPECT_THAT(PhaseSeries(metrics, 0).at("web/total"), testing::Pair(1, 10));
}

TEST(PodMetrics, HaveABoundedNumberOfSeries) {
  PodMetrics metrics;
  for (size_t i = 0; i < PodMetrics::kMaxWorkloads + 3; ++i) {
    metrics.Add(StartOfWorkload(std::to_string(i)), 0);
  }
  EXPECT_THAT(PhaseSeries(metrics, 0).at("[other]/scheduled"), testing::Pair(3, 3));
  EXPECT_THAT(PhaseSeries(metrics, PodMetrics::kKeepIdleNs + 1), testing::IsEmpty());
}

// tests/cluster decodes the spans.
TEST(PodTraces, AreSentOnceAndFitTheReceiversLimit) {
  const auto queue = std::make_shared<PodStartQueue>();
  const Protocol protocol = PodTracesProtocol({}, queue);
  for (const char* workload : {"a", "bb", "ccc"}) queue->Push(StartOfWorkload(workload));
  const Payloads whole = protocol.encode({}, protocol.max_request_bytes);
  ASSERT_EQ(whole.size(), 1);
  const std::string body = whole[0]->Body();
  EXPECT_THAT(body, testing::HasSubstr("AAAABBCCDD"));  // The UID's bytes are the trace's ID.
  EXPECT_TRUE(protocol.encode({}, protocol.max_request_bytes).empty());

  const Payloads halves = whole[0]->Divide();
  ASSERT_EQ(halves.size(), 2);
  EXPECT_EQ(halves[0]->Body() + halves[1]->Body(), body);

  for (const char* workload : {"a", "bb", "ccc"}) queue->Push(StartOfWorkload(workload));
  const Payloads parts = protocol.encode({}, body.size() - 1);
  ASSERT_EQ(parts.size(), 2);
  EXPECT_EQ(parts[0]->Body() + parts[1]->Body(), body);
}

TEST(PodTraces, WaitInABoundedQueue) {
  PodStartQueue queue;
  for (size_t i = 0; i < PodStartQueue::kMaxStarts; ++i) ASSERT_TRUE(queue.Push({}));
  EXPECT_FALSE(queue.Push({}));
}

}  // namespace
}  // namespace everflame
