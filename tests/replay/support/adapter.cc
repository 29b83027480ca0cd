#include "tests/replay/support/adapter.h"

#include "tests/replay/support/events.h"
#include "tests/replay/support/recording_system.h"
#include "tests/replay/support/replaying_system.h"
#include "userspace/base/clock.h"
#include "userspace/collector/session/budgets.h"

namespace everflame::replay {
namespace {

using Attachment = std::shared_ptr<const Uprobes::Attachment>;

Budgets BudgetsOf(const pb::Case& recorded, const RuntimeTypes& runtimes = BuiltinRuntimes()) {
  const pb::Options& options = recorded.options();
  Budgets budgets =
      PlanBudgets({.target = {.kind = TARGET_COMMAND, .pids = {recorded.command_pid()}},
                   .runtimes = runtimes,
                   .alloc = options.allocations_per_second() != 0,
                   .frequency_hz = options.frequency_hz()},
                  /*cpus=*/2, /*max_descriptors=*/1024);
  budgets.kernel.allocations_per_second = options.allocations_per_second();
  budgets.rates.wait_threshold_ns = options.wait_threshold_ns();
  // This also limits the files that are copied whole, and would fill the case.
  budgets.recorder.max_rule_bytes = 256 << 10;
  budgets.recorder.clocks_omit_interrupts = recorded.clocks_omit_interrupts();
  return budgets;
}

// The collector, driven by events as Sampler and Session drive it. Recording goes through here too,
// so that the collector sees nothing that a case lacks.
class Driver final : public KernelControl {
 public:
  struct Probes {
    std::vector<Uprobes::Site> sites;
    std::weak_ptr<Uprobes::Attachment> shown;  // To the collector. Only events change it.
    std::weak_ptr<const Uprobes::Attachment> real;
  };

  // `source` is null in a replay.
  Driver(System& system, KernelSource* source, const RuntimeTypes& runtimes = BuiltinRuntimes())
      : system_(system), case_(system.recorded()), source_(source) {
    const System::Moment moment(system_, case_.start_ns());
    const Budgets budgets = BudgetsOf(case_, runtimes);
    recorder_.emplace(budgets.recorder, *this);
    recorder_->SetRates(budgets.rates);
    recorder_->ExpectCommand(case_.command_pid());
    assembler_.emplace(budgets.profile);
  }

  void Handle(int index) {
    index_ = index;
    const pb::Event& event = case_.events(index);
    const System::Moment moment(system_, event.now_ns());
    wait_has_ended = event.record().wait_has_ended();
    if (event.has_record()) OnRecord(event.record());
    if (event.has_mapping()) recorder_->OnMappingEvent(LoadMappingEvent(event.mapping()));
    if (event.has_boundary()) OnBoundary(event.boundary(), event.now_ns());
    if (event.has_probes()) {
      const auto shown = probes[event.probes().pid()].shown.lock();
      if (shown) shown->error = event.probes().error();
    }
  }

  Result TakeResult() { return std::move(result_); }

  std::map<pid_t, Probes> probes;
  mutable bool wait_has_ended = false;

 private:
  bool StillWaits(uint32_t ticket) const override {
    if (source_ != nullptr) wait_has_ended = !source_->StillWaits(ticket);
    return !wait_has_ended;
  }
  void SetBlindCopyBytes(size_t, size_t) override {}
  bool Exclude(const thread_identity&) override { return false; }  // A case has no rules.
  void Readmit(const thread_identity&) override {}
  size_t CountUprobeAttachments() const override { return 0; }

  Attachment AttachUprobes(Uprobes::Request request) override {
    Probes& of_process = probes[request.pid];
    of_process.sites = request.sites;
    struct Both {
      Uprobes::Attachment shown;
      Attachment real;
    };
    const auto both = std::make_shared<Both>();
    if (source_ != nullptr) both->real = source_->AttachUprobes(std::move(request));
    std::shared_ptr<Uprobes::Attachment> shown(both, &both->shown);
    of_process.shown = shown;
    of_process.real = both->real;
    return shown;
  }

  bool HasPendingExec(pid_t pid) override {
    if (source_ != nullptr) {
      const System::Moment moment(system_, System::kRealTime);
      return source_->HasPendingExec(pid);
    }
    const int64_t until_ns = case_.events(std::min(index_ + 1, case_.events_size() - 1)).now_ns();
    return std::any_of(case_.events().begin() + index_ + 1, case_.events().end(),
                       [&](const pb::Event& event) {
                         const pb::MappingEvent& later = event.mapping();
                         return later.kind() == pb::MappingEvent::EXEC && later.pid() == pid &&
                                later.time_ns() <= until_ns;
                       });
  }

  void OnRecord(const pb::Record& stored) {
    uint64_t cookie = 0;
    if (stored.has_probe()) {
      const std::vector<Uprobes::Site>& sites = probes[stored.probe().probed_pid()].sites;
      const auto site =
          std::ranges::find(sites, stored.probe().file_offset(), &Uprobes::Site::file_offset);
      if (site == sites.end()) {
        result_.misses.push_back(fmt::format("no probe at {:#x}", stored.probe().file_offset()));
        return;
      }
      cookie = site->cookie;
    }
    std::vector<uint8_t> unreadable;
    recorder_->OnRecord(LoadRecord(stored, cookie, unreadable));
  }

  void OnBoundary(pb::Event::Boundary boundary, int64_t now_ns) {
    if (boundary == pb::Event::DRAIN_ENDS) {
      recorder_->EndDrain();
    } else if (boundary == pb::Event::BATCH_ENDS) {
      recorder_->ExpectSweep(Recorder::Sweep::kWithinBatch);
      const int64_t duration_ns = sweep_start_ns_ - batch_start_ns_;
      RawBatch raw = recorder_->TakeBatch(sweep_start_ns_, duration_ns, is_last_);
      raw.start_unix_ns = case_.start_unix_ns() + (batch_start_ns_ - case_.start_ns());
      raw.duration_ns = duration_ns;
      batch_start_ns_ = sweep_start_ns_;
      assembler_->Add(raw);
      if (is_last_) Finish();
    } else {
      is_last_ = boundary == pb::Event::LAST_SWEEP_BEGINS;
      sweep_start_ns_ = now_ns;
      recorder_->ExpectSweep(is_last_ ? Recorder::Sweep::kLast : Recorder::Sweep::kEndOfBatch);
    }
  }

  void Finish() {
    result_.profile = assembler_->Finish();
    for (const RuntimeUsage& usage : assembler_->TakeUsage()) {
      for (const MetricReading& reading : usage.readings) {
        std::vector<int64_t>& all = result_.usage[usage.labels][std::string(reading.metric->name)];
        all.insert(all.end(), reading.values.begin(), reading.values.end());
      }
    }
    SessionStats stats;
    recorder_->FillIn(stats);
    for (const SessionStats::Counts& counts : {stats.lost, stats.discarded}) {
      for (const auto& [reason, count] : counts) {
        if (count != 0) result_.losses[std::string(reason)] = count;
      }
    }
  }

  System& system_;
  const pb::Case& case_;
  KernelSource* const source_;
  std::optional<Recorder> recorder_;
  std::optional<ProfileAssembler> assembler_;
  int index_ = 0;
  int64_t batch_start_ns_ = case_.start_ns();
  int64_t sweep_start_ns_ = 0;
  bool is_last_ = false;
  Result result_;
};

// Turns what the kernel says into events of the case, and has each handled at once.
class EventWriter final : public KernelSource::Reader {
 public:
  EventWriter(pb::Case& recorded, Driver& driver) : case_(recorded), driver_(driver) {}

  void OnRecord(const KernelRecord& record) override {
    NoteProbeStates();
    pb::Record& stored = *AddEvent().mutable_record();
    StoreRecord(record, stored);
    if (record.IsProbeHit()) StoreProbeSite(record.probe, *stored.mutable_probe());
    HandleLast();
    stored.set_wait_has_ended(driver_.wait_has_ended);
  }

  void OnMappingEvent(const MappingEvent& event) override {
    // The kernel reports on every process, and the others' paths must stay out of the case.
    if (event.pid != 0 && !IsTarget(event.pid)) return;
    StoreMappingEvent(event, *AddEvent().mutable_mapping());
    HandleLast();
  }

  void Mark(pb::Event::Boundary boundary) {
    AddEvent().set_boundary(boundary);
    HandleLast();
  }

 private:
  pb::Event& AddEvent() {
    pb::Event& event = *case_.add_events();
    event.set_now_ns(MonotonicNs());
    return event;
  }

  void HandleLast() {
    const pb::Event& event = *case_.events().rbegin();
    if (event.has_record()) targets_.insert(static_cast<pid_t>(event.record().thread().pid()));
    driver_.Handle(case_.events_size() - 1);
  }

  bool IsTarget(pid_t pid) const { return pid == case_.command_pid() || targets_.contains(pid); }

  void StoreProbeSite(const probe_hit& hit, pb::Record::ProbeHit& stored) const {
    for (const auto& [pid, probes] : driver_.probes) {
      const auto site = std::ranges::find(probes.sites, hit.cookie, &Uprobes::Site::cookie);
      if (site == probes.sites.end()) continue;
      stored.set_probed_pid(pid);
      stored.set_file_offset(site->file_offset);
    }
  }

  void NoteProbeStates() {
    for (const auto& [pid, probes] : driver_.probes) {
      const Attachment shown = probes.shown.lock();
      const Attachment real = probes.real.lock();
      if (!shown || !real || shown->error == real->error) continue;
      pb::ProbeState& state = *AddEvent().mutable_probes();
      state.set_pid(pid);
      state.set_error(real->error);
      HandleLast();
    }
  }

  pb::Case& case_;
  Driver& driver_;
  std::set<pid_t> targets_;
};

absl::Status EndBatch(KernelSource& source, EventWriter& writer, bool is_last) {
  if (is_last) source.programs().StopSampling();
  source.Drain(writer);
  writer.Mark(is_last ? pb::Event::LAST_SWEEP_BEGINS : pb::Event::CLOSING_SWEEP_BEGINS);
  RETURN_IF_ERROR(source.Sweep(SWEEP_TAKES_STACKS, writer));
  writer.Mark(pb::Event::BATCH_ENDS);
  return absl::OkStatus();
}

}  // namespace

Result Replay(const pb::Case& recorded, const RuntimeTypes& runtimes) {
  ReplayingSystem system(recorded);
  Driver driver(system, nullptr, runtimes);
  for (int index = 0; index < recorded.events_size(); ++index) driver.Handle(index);
  Result result = driver.TakeResult();
  result.misses.insert(result.misses.end(), system.misses().begin(), system.misses().end());
  return result;
}

absl::StatusOr<Result> Record(pb::Case& recorded, const std::function<void()>& release,
                              const std::function<bool()>& has_ended) {
  constexpr int64_t kSweepIntervalNs = 400 * kMillisecond;
  constexpr int kSweepsPerBatch = 3;
  RecordingSystem system(recorded);  // It outlives the thread that attaches uprobes.
  ASSIGN_OR_RETURN(const auto source, KernelSource::Open(BudgetsOf(recorded).kernel));
  source->programs().SetWaitThreshold(recorded.options().wait_threshold_ns());
  source->programs().WakeAtThreadExits();
  recorded.set_clocks_omit_interrupts(source->features().clocks_omit_interrupts);
  Driver driver(system, source.get());
  EventWriter writer(recorded, driver);
  RETURN_IF_ERROR(source->Sweep(SWEEP_TRACKS, writer));
  RETURN_IF_ERROR(source->Sweep(SWEEP_REPORTS, writer));
  release();
  for (int sweeps = 1; !has_ended(); ++sweeps) {
    for (const int64_t due_ns = MonotonicNs() + kSweepIntervalNs;
         MonotonicNs() < due_ns && !has_ended();) {
      source->Wait(10 * kMillisecond);
      source->Drain(writer);
      writer.Mark(pb::Event::DRAIN_ENDS);
    }
    RETURN_IF_ERROR(sweeps % kSweepsPerBatch == 0 ? EndBatch(*source, writer, /*is_last=*/false)
                                                  : source->Sweep(SWEEP_TAKES_STACKS, writer));
  }
  RETURN_IF_ERROR(EndBatch(*source, writer, /*is_last=*/true));
  return driver.TakeResult();
}

}  // namespace everflame::replay
