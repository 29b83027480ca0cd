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

void Pushers::KeepQueuesIn(const std::string& data_directory) {
  const std::string parent = data_directory + "/push-queue";
  std::set<std::string> names;
  for (const auto& pusher : pushers_) {
    std::string name = pusher->Fingerprint();
    while (!names.insert(name).second) name += '+';  // Stores that differ only in a secret.
    pusher->KeepQueueIn(fmt::format("{}/{}", parent, name));
  }
  // What was meant for one store or tenant must not go to another.
  abandoned_requests_ = Spool::RemoveOthers(parent, names);
  if (abandoned_requests_ != 0) {
    spdlog::warn("deleted {} expired requests for a store which is no longer configured",
                 abandoned_requests_);
  }
}

bool Pushers::UseStepsIfWanted(int64_t window_ns) {
  uses_steps_ = window_ns == 10 * kSecond && std::ranges::any_of(pushers_, &Pusher::wants_steps);
  return uses_steps_;
}

void Pushers::Start() {
  for (const auto& pusher : pushers_) {
    spdlog::info("{}: pushing to {}", pusher->name(), pusher->address());
    pusher->Start();
  }
}

void Pushers::Consume(std::shared_ptr<const Profile> window) {
  for (const auto& pusher : pushers_) {
    if (!uses_steps_ || !pusher->wants_steps()) pusher->Consume(window);
  }
}

void Pushers::AddBatch(const Profile& batch) {
  constexpr int64_t kLateCutNs = kSecond / 2;
  if (!uses_steps_) return;
  if (!open_step_) open_step_ = ProfileMerger::InSequence(batch.types);
  open_step_->Add(batch).IgnoreError();  // A session's batches have the same types.
  open_step_ns_ += batch.duration_ns;
  // All queues have the same size, which follows the memory limit.
  const size_t max_bytes = pushers_.front()->report().max_queue_bytes / 2;
  if (open_step_ns_ >= kStepNs - kLateCutNs || HeldBytes(open_step_->partial_sum()) > max_bytes) {
    CloseStep();
  }
}

void Pushers::CloseStep() {
  if (!open_step_) return;
  const auto step = std::make_shared<const Profile>(std::move(*open_step_).Build());
  open_step_.reset();
  open_step_ns_ = 0;
  for (const auto& pusher : pushers_) {
    if (pusher->wants_steps()) pusher->Consume(step);
  }
}

void Pushers::Stop() {
  CloseStep();
  const int64_t deadline_ns = MonotonicNs() + kFlushNs;
  for (const auto& pusher : pushers_) pusher->StopBy(deadline_ns);
  for (const auto& pusher : pushers_) pusher->Join();
}

MetricFamilies Pushers::Metrics() const {
  if (pushers_.empty() && abandoned_requests_ == 0) return {};
  auto exports = Counter("everflame_exports_total", "Requests to stores, by what became of them.");
  auto queued = Gauge("everflame_export_queue_bytes", "Compressed requests that wait for a store.");
  auto limit = Gauge("everflame_export_queue_limit_bytes", "Above this, the oldest are dropped.");
  auto last = Gauge("everflame_export_last_success_timestamp_seconds",
                    "When a store last took a request, as Unix time; 0 if it never has.");
  auto errors = Counter("everflame_export_queue_write_errors_total",
                        "Failed attempts to keep a store's queue on disk.");
  auto abandoned = Counter("everflame_export_abandoned_total",
                           "Requests deleted from disk as their store is no longer configured.");
  AddSeries(abandoned, {}, static_cast<double>(abandoned_requests_));
  for (const auto& pusher : pushers_) {
    const Pusher::Report report = pusher->report();
    const prometheus::ClientMetric::Label exporter = {"exporter", pusher->name()};
    const ExportCounts& counts = report.counts;
    for (const auto& [outcome, count] :
         {std::pair{"success", counts.success},
          {"retried", counts.retried},
          {"split", counts.split},
          {"rejected", counts.rejected},
          {"dropped", counts.dropped},
          {"expired", counts.expired},
          {"damaged", report.disk.damaged},
          {"unconfirmed", counts.unconfirmed + report.disk.unconfirmed}}) {
      AddSeries(exports, {exporter, {"outcome", outcome}}, static_cast<double>(count));
    }
    AddSeries(queued, {exporter}, static_cast<double>(report.queue_bytes));
    AddSeries(limit, {exporter}, static_cast<double>(report.max_queue_bytes));
    AddSeries(errors, {exporter}, static_cast<double>(report.disk.write_errors));
    AddSeries(last, {exporter}, ToSeconds(report.last_success_unix_ns));
  }
  return {std::move(exports), std::move(queued), std::move(limit),
          std::move(last),    std::move(errors), std::move(abandoned)};
}

}  // namespace everflame
