#include "exporters/push/pushers.h"

#include <spdlog/spdlog.h>

#include "exporters/push/pusher.h"

namespace everflame {

Pushers::Pushers() = default;
Pushers::~Pushers() = default;

absl::Status Pushers::Add(Protocol protocol, const StoreOptions& options) {
  if (const int count = ++count_by_protocol_[protocol.name]; count > 1) {
    protocol.name += fmt::format("_{}", count);
  }
  ASSIGN_OR_RETURN(std::unique_ptr<Pusher> pusher, Pusher::Create(std::move(protocol), options));
  pushers_.push_back(std::move(pusher));
  return absl::OkStatus();
}

void Pushers::Start() {
  for (const auto& pusher : pushers_) {
    spdlog::info("{}: pushing to {}", pusher->name(), pusher->address());
    pusher->Start();
  }
}

void Pushers::Consume(std::shared_ptr<const Profile> window) {
  for (const auto& pusher : pushers_) pusher->Consume(window);
}

void Pushers::Stop() {
  const int64_t deadline_ns = MonotonicNs() + kFlushNs;
  for (const auto& pusher : pushers_) pusher->StopBy(deadline_ns);
  for (const auto& pusher : pushers_) pusher->Join();
}

MetricFamilies Pushers::Metrics() const {
  if (pushers_.empty()) return {};
  auto exports = Counter("everflame_exports_total", "Requests to stores, by what became of them.");
  auto queued = Gauge("everflame_export_queue_bytes", "Compressed requests that wait for a store.");
  auto limit = Gauge("everflame_export_queue_limit_bytes", "Above this, the oldest are dropped.");
  auto last = Gauge("everflame_export_last_success_timestamp_seconds",
                    "When a store last took a request, as Unix time; 0 if it never has.");
  for (const auto& pusher : pushers_) {
    const Pusher::Report report = pusher->report();
    const prometheus::ClientMetric::Label exporter = {"exporter", pusher->name()};
    const ExportCounts& counts = report.counts;
    for (const auto& [outcome, count] : {std::pair{"success", counts.success},
                                         {"retried", counts.retried},
                                         {"split", counts.split},
                                         {"rejected", counts.rejected},
                                         {"dropped", counts.dropped},
                                         {"expired", counts.expired}}) {
      AddSeries(exports, {exporter, {"outcome", outcome}}, static_cast<double>(count));
    }
    AddSeries(queued, {exporter}, static_cast<double>(report.queue_bytes));
    AddSeries(limit, {exporter}, static_cast<double>(report.max_queue_bytes));
    AddSeries(last, {exporter}, ToSeconds(report.last_success_unix_ns));
  }
  return {std::move(exports), std::move(queued), std::move(limit), std::move(last)};
}

}  // namespace everflame
