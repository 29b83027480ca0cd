#include "userspace/kernel/kernel_source.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <array>
#include <thread>

#include "userspace/base/clock.h"
#include "userspace/kernel/cpus/cpu_list.h"

namespace everflame {
namespace {

std::optional<TimerPeriods> PlanPeriods(const KernelOptions& options) {
  if (!options.sample_cpu) return std::nullopt;
  return TimerPeriods(kSecond / options.frequency_hz, MonotonicNs(), std::random_device()());
}

}  // namespace

KernelSource::KernelSource(const KernelOptions& options, std::unique_ptr<Programs> programs,
                           RecordRing ring)
    : programs_(std::move(programs)),
      ring_(std::move(ring)),
      periods_(PlanPeriods(options)),
      epoll_(epoll_create1(EPOLL_CLOEXEC)),
      wake_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)),
      cpus_(options, {programs_->cpu_tick_program_fd(), periods_ ? periods_->period_ns() : 0},
            epoll_.get()) {
  if (periods_) programs_->SetTickWeight(periods_->period_ns());
}

absl::StatusOr<std::unique_ptr<KernelSource>> KernelSource::Open(const KernelOptions& options) {
  RETURN_IF_ERROR(CheckPrivileges());
  RETURN_IF_ERROR(CheckProcMount());
  RETURN_IF_ERROR(CheckDescriptorLimit(CpusToSample(options.cpus).size()));
  ASSIGN_OR_RETURN(const KernelFeatures features, ProbeKernel());
  ASSIGN_OR_RETURN(std::unique_ptr<Programs> programs, Programs::Load(options, features));
  ASSIGN_OR_RETURN(RecordRing ring, RecordRing::Map(programs->ring_fd(), options.ring_bytes));
  std::unique_ptr<KernelSource> source(
      new KernelSource(options, std::move(programs), std::move(ring)));
  RETURN_IF_ERROR(source->Watch(source->wake_.get()));
  RETURN_IF_ERROR(source->Watch(source->programs_->ring_fd()));
  RETURN_IF_ERROR(source->RefreshCpus(/*thorough=*/false));
  return source;
}

absl::Status KernelSource::Watch(int fd) {
  // The ring is readable whenever it holds a record, so only its edges mean "come now".
  epoll_event event{.events = EPOLLIN | EPOLLET};
  if (epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, fd, &event) == 0) return absl::OkStatus();
  return ErrnoFailure("cannot watch the kernel's buffers");
}

std::vector<Limitation> KernelSource::Limitations() const {
  std::vector<Limitation> all = programs_->limitations();
  std::ranges::move(cpus_.Limitations(), std::back_inserter(all));
  return all;
}

absl::Status KernelSource::RefreshCpus(bool thorough) {
  FetchMappingEvents();
  return cpus_.Refresh(thorough, mapping_events_);
}

void KernelSource::SetSamplePeriod(int64_t mean_ns) {
  if (!periods_ || !periods_->Update(mean_ns, MonotonicNs())) return;
  cpus_.SetPeriod(periods_->period_ns());
  programs_->SetTickWeight(periods_->period_ns());
}

void KernelSource::Wait(int64_t timeout_ns) {
  std::array<epoll_event, 64> events;
  const int64_t timeout_ms = (std::max<int64_t>(timeout_ns, 0) + kMillisecond - 1) / kMillisecond;
  epoll_wait(epoll_.get(), events.data(), events.size(), static_cast<int>(timeout_ms));
}

void KernelSource::Wake() { eventfd_write(wake_.get(), 1); }

void KernelSource::FetchMappingEvents() {
  fetched_at_ns_ = MonotonicNs();
  const size_t known = mapping_events_.size();
  cpus_.MoveEventsTo(mapping_events_);
  if (mapping_events_.size() == known) return;
  std::ranges::sort(mapping_events_, {}, &MappingEvent::time_ns);
}

void KernelSource::DeliverMappingEvents(int64_t until_ns, Reader& reader) {
  if (until_ns > fetched_at_ns_) FetchMappingEvents();
  while (!mapping_events_.empty() && mapping_events_.front().time_ns <= until_ns) {
    const MappingEvent event = std::move(mapping_events_.front());
    mapping_events_.pop_front();
    reader.OnMappingEvent(event);
  }
}

bool KernelSource::HasPendingExec(pid_t pid) {
  FetchMappingEvents();
  return std::ranges::any_of(mapping_events_, [pid](const MappingEvent& event) {
    return event.kind == MappingEvent::Kind::kExec && event.pid == pid;
  });
}

void KernelSource::Drain(Reader& reader) {
  const auto visit = [&](const Record& record) {
    DeliverMappingEvents(record.time_ns, reader);
    reader.OnRecord(record);
  };
  FetchMappingEvents();
  const int64_t start_ns = fetched_at_ns_;
  // Another CPU finishes its record within microseconds, unless the hypervisor has stopped it.
  for (int attempt = 0; !ring_.Drain(visit); ++attempt) {
    if (attempt == 100) return;
    std::this_thread::sleep_for(std::chrono::microseconds(100));
  }
  // A record that is about to be written may be a little older than the drain.
  DeliverMappingEvents(start_ns - 20 * kMillisecond, reader);
}

absl::Status KernelSource::Sweep(sweep_depth depth, Reader& reader) {
  // Draining is far slower than sweeping. Putting it off while the ring has room keeps all the
  // threads' checkpoints close to one moment.
  absl::Status status = programs_->Sweep(depth, [&] {
    if (ring_.FillRatio() > 0.125) Drain(reader);
  });
  Drain(reader);
  return status;
}

}  // namespace everflame
