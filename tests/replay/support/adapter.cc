#include "tests/replay/support/adapter.h"

#include "tests/replay/support/recording_system.h"
#include "tests/replay/support/replaying_system.h"
#include "userspace/base/clock.h"
#include "userspace/collector/session/budgets.h"

namespace everflame::replay {
namespace {

using Attachment = std::shared_ptr<const Uprobes::Attachment>;

constexpr std::pair<record_kind, pb::Record::Kind> kRecordKinds[] = {
    {RECORD_ON_CPU, pb::Record::ON_CPU},
    {RECORD_WAIT, pb::Record::WAIT},
    {RECORD_CHECKPOINT, pb::Record::CHECKPOINT},
    {RECORD_EXIT, pb::Record::EXIT},
    {RECORD_DEAD, pb::Record::DEAD},
    {RECORD_FORK, pb::Record::FORK},
    {RECORD_EXEC, pb::Record::EXEC},
    {RECORD_EXITING, pb::Record::EXITING},
    {RECORD_LARGE_LIBRARY, pb::Record::LARGE_LIBRARY},
    {RECORD_PAUSE_POINT, pb::Record::PAUSE_POINT},
    {RECORD_ALLOCATION, pb::Record::ALLOCATION}};

constexpr std::pair<record_flag, pb::Record::Flag> kRecordFlags[] = {
    {FLAG_USER_STACK, pb::Record::HAS_USER_STACK},
    {FLAG_KERNEL_THREAD, pb::Record::IS_KERNEL_THREAD},
    {FLAG_EXITING, pb::Record::IS_EXITING},
    {FLAG_SAME_STACK, pb::Record::HAS_SAME_STACK},
    {FLAG_COMPAT_SYSCALL, pb::Record::IN_COMPAT_SYSCALL},
    {FLAG_UNINTERRUPTIBLE, pb::Record::IS_UNINTERRUPTIBLE},
    {FLAG_IO_WAIT, pb::Record::IN_IO_WAIT},
    {FLAG_EXCLUDED, pb::Record::IS_EXCLUDED},
    {FLAG_STOPPED, pb::Record::IS_STOPPED},
    {FLAG_RENAMED, pb::Record::WAS_RENAMED},
    {FLAG_LAST_THREAD, pb::Record::IS_LAST_THREAD}};

constexpr std::pair<MappingEvent::Kind, pb::MappingEvent::Kind> kMappingKinds[] = {
    {MappingEvent::Kind::kMapped, pb::MappingEvent::MAPPED},
    {MappingEvent::Kind::kExec, pb::MappingEvent::EXEC},
    {MappingEvent::Kind::kLost, pb::MappingEvent::LOST},
    {MappingEvent::Kind::kCpuAdded, pb::MappingEvent::CPU_ADDED},
    {MappingEvent::Kind::kCpuUnwatched, pb::MappingEvent::CPU_UNWATCHED}};

// Fields that have the same name on both sides.
// NOLINTBEGIN(bugprone-macro-parentheses,bugprone-narrowing-conversions)
#define THREAD_FIELDS(F) \
  F(thread_key)          \
  F(process_start_ns) F(exec_count) F(pid) F(tid) F(inner_pid) F(inner_tid) F(code_pages)
#define TOTALS_FIELDS(F) \
  F(tracked_since_ns) F(cpu_ns) F(blocked_ns) F(runqueue_ns) F(blocked_unseen_ns)
#define CLUES_FIELDS(F) \
  F(sp)                 \
  F(goroutine_register) F(thread_pointer) F(main_stack_top) F(signal_stack) F(signal_stack_bytes)
#define RECORD_FIELDS(F) \
  F(time_ns) F(syscall) F(file_mode) F(parent_pid) F(weight_ns) F(wait_ticket)
#define MAPPING_FIELDS(F) F(start) F(end) F(file_offset) F(device) F(inode) F(path)
#define STORE(field) to.set_##field(from.field);
#define LOAD(field) to.field = from.field();
#define CONVERSIONS(Ours, Stored, FIELDS)                    \
  void Store(const Ours& from, Stored& to) { FIELDS(STORE) } \
  void Load(const Stored& from, Ours& to) { FIELDS(LOAD) }

CONVERSIONS(thread_identity, pb::Record::Thread, THREAD_FIELDS)
CONVERSIONS(thread_totals, pb::Record::Totals, TOTALS_FIELDS)
CONVERSIONS(stack_clues, pb::Record::StackClues, CLUES_FIELDS)
CONVERSIONS(record, pb::Record, RECORD_FIELDS)
CONVERSIONS(Mapping, pb::Mapping, MAPPING_FIELDS)
// NOLINTEND(bugprone-macro-parentheses,bugprone-narrowing-conversions)

void StoreRecord(const RecordView& view, pb::Record& to) {
  for (const auto& [ours, stored] : kRecordKinds) {
    if (view->kind == ours) to.set_kind(stored);
  }
  for (const auto& [ours, stored] : kRecordFlags) {
    if (view.Has(ours)) to.add_flags(stored);
  }
  Store(*view.header, to);
  Store(view->who, *to.mutable_thread());
  Store(view->totals, *to.mutable_totals());
  Store(view->clues, *to.mutable_clues());
  const auto name = [](const char* text) { return std::string(text, strnlen(text, NAME_BYTES)); };
  to.mutable_thread()->set_thread_name(name(view->who.thread_name));
  to.mutable_thread()->set_process_name(name(view->who.process_name));
  to.set_wait_blocked_ns(view->wait.blocked_ns);
  to.set_wait_runqueue_ns(view->wait.runqueue_ns);
  to.mutable_registers()->Add(std::begin(view->registers), std::end(view->registers));
  to.mutable_kernel_stack()->Add(view.kernel_stack.begin(), view.kernel_stack.end());
  to.set_goroutine_sp(view->stack.goroutine.sp);
  to.set_goroutine_pc(view->stack.goroutine.pc);
  for (size_t i = 0; i < view.user_stack.segments.size(); ++i) {
    const StackCopy::Segment& copy = view.user_stack.segments[i];
    pb::Record::StackSegment& segment = *to.add_stack();
    segment.set_address(copy.address);
    segment.set_top(view->stack.segments[i].top);
    segment.set_is_blind(view->stack.segments[i].is_blind != 0);
    segment.set_bytes(copy.bytes.data(), copy.bytes.size());
    for (size_t offset = 0; offset < copy.bytes.size(); offset += STACK_PIECE_BYTES) {
      if (copy.IsUnreadable(offset)) segment.add_unreadable_offsets(offset);
    }
  }
}

// The record as the kernel would lay it out.
std::string LoadRecord(const pb::Record& from, uint64_t cookie) {
  record to{.wait = {from.wait_blocked_ns(), from.wait_runqueue_ns()},
            .probe = {cookie, from.probe().subject(), from.probe().bytes()},
            .kernel_frames = static_cast<__u16>(from.kernel_stack_size()),
            .stack = {.goroutine = {from.goroutine_sp(), from.goroutine_pc()}}};
  for (const auto& [ours, stored] : kRecordKinds) {
    if (from.kind() == stored) to.kind = ours;
  }
  for (const auto& [ours, stored] : kRecordFlags) {
    if (std::ranges::count(from.flags(), stored) != 0) to.flags |= ours;
  }
  Load(from, to);
  Load(from.thread(), to.who);
  Load(from.totals(), to.totals);
  Load(from.clues(), to.clues);
  from.thread().thread_name().copy(to.who.thread_name, NAME_BYTES);
  from.thread().process_name().copy(to.who.process_name, NAME_BYTES);
  std::copy_n(from.registers().begin(), std::min<int>(from.registers_size(), USER_REGISTER_COUNT),
              to.registers);
  std::string stacks;
  if (to.kernel_frames != 0) {
    to.flags |= FLAG_KERNEL_STACK;
    stacks.append(reinterpret_cast<const char*>(from.kernel_stack().data()), 8 * to.kernel_frames);
    stacks.resize(KERNEL_STACK_BYTES);
  }
  size_t pieces = 0;
  for (int i = 0; i < std::min(from.stack_size(), 2); ++i) {
    const pb::Record::StackSegment& segment = from.stack(i);
    const auto size = static_cast<__u32>(segment.bytes().size());
    to.stack.segments[i] = {segment.address(), segment.top(), size, segment.is_blind()};
    for (const uint32_t offset : segment.unreadable_offsets()) {
      const size_t piece = (pieces + offset / STACK_PIECE_BYTES) % MAX_STACK_PIECES;
      to.unreadable[piece / 8] |= 1 << piece % 8;
    }
    pieces += (size + STACK_PIECE_BYTES - 1) / STACK_PIECE_BYTES;
    stacks.append(segment.bytes()).append(-size % STACK_PIECE_BYTES, '\0');
  }
  return std::string(reinterpret_cast<const char*>(&to), sizeof(to)) + stacks;
}

void StoreMappingEvent(const MappingEvent& from, pb::MappingEvent& to) {
  for (const auto& [ours, stored] : kMappingKinds) {
    if (from.kind == ours) to.set_kind(stored);
  }
  to.set_pid(from.pid);
  to.set_time_ns(from.time_ns);
  Store(from.mapping, *to.mutable_mapping());
  for (const Mapping& origin : from.mapping.origins) {
    Store(origin, *to.mutable_mapping()->add_origins());
  }
}

MappingEvent LoadMappingEvent(const pb::MappingEvent& from) {
  MappingEvent to{.pid = from.pid(), .time_ns = from.time_ns()};
  for (const auto& [ours, stored] : kMappingKinds) {
    if (from.kind() == stored) to.kind = ours;
  }
  Load(from.mapping(), to.mapping);
  for (const pb::Mapping& origin : from.mapping().origins()) {
    Load(origin, to.mapping.origins.emplace_back());
  }
  return to;
}

Budgets BudgetsOf(const pb::Case& recorded) {
  const pb::Options& options = recorded.options();
  Budgets budgets =
      PlanBudgets({.target = {.kind = TARGET_COMMAND, .pids = {recorded.command_pid()}},
                   .alloc = options.allocations_per_second() != 0,
                   .frequency_hz = options.frequency_hz()},
                  /*cpus=*/2, /*max_descriptors=*/1024);
  budgets.kernel.allocations_per_second = options.allocations_per_second();
  budgets.rates.wait_threshold_ns = options.wait_threshold_ns();
  // This also limits the files that are copied whole, and would fill the case.
  budgets.recorder.max_rule_bytes = 256 << 10;
  return budgets;
}

// The collector, driven by events as Sampler and Session drive it. Recording goes through here too,
// so that the collector sees nothing that a case lacks.
class Driver {
 public:
  struct Probes {
    std::vector<Uprobes::Site> sites;
    std::weak_ptr<Uprobes::Attachment> shown;  // To the collector. Only events change it.
    std::weak_ptr<const Uprobes::Attachment> real;
  };

  // `source` is null in a replay.
  Driver(System& system, KernelSource* source)
      : system_(system), case_(system.recorded()), source_(source) {
    current = this;
    const System::Moment moment(system_, case_.start_ns());
    const Budgets budgets = BudgetsOf(case_);
    recorder_.emplace(
        budgets.recorder, [this](pid_t pid) { return HasPendingExec(pid); },
        source != nullptr ? &source->programs() : NoPrograms(),
        KernelFeatures{.clocks_omit_interrupts = case_.clocks_omit_interrupts()});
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
  KernelSource* source() const { return source_; }

  static inline Driver* current = nullptr;
  std::map<pid_t, Probes> probes;
  bool wait_has_ended = false;

 private:
  // All that the collector calls on these is wrapped, but for Uprobes::attachments().
  static Programs* NoPrograms() {
    alignas(Uprobes) static char uprobes[sizeof(Uprobes)];
    alignas(Programs) static char programs[sizeof(Programs)];
    auto* none = reinterpret_cast<Programs*>(programs);
    std::construct_at(&none->uprobes_, reinterpret_cast<Uprobes*>(uprobes));
    return none;
  }

  bool HasPendingExec(pid_t pid) const {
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
    const std::string bytes = LoadRecord(stored, cookie);
    recorder_->OnRecord(
        RecordView::Parse({reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size()}).value());
  }

  void OnBoundary(pb::Event::Boundary boundary, int64_t now_ns) {
    if (boundary == pb::Event::DRAIN_ENDS) {
      recorder_->TakeActivity();
    } else if (boundary == pb::Event::PERIOD_ENDS) {
      recorder_->ExpectSweep(Recorder::Sweep::kWithinPeriod);
      RawProfile raw = recorder_->TakeProfile(sweep_start_ns_, is_last_);
      raw.start_unix_ns = case_.start_unix_ns() + (period_start_ns_ - case_.start_ns());
      raw.duration_ns = sweep_start_ns_ - std::exchange(period_start_ns_, sweep_start_ns_);
      assembler_->Add(raw);
      if (is_last_) Finish();
    } else {
      is_last_ = boundary == pb::Event::LAST_SWEEP_BEGINS;
      sweep_start_ns_ = now_ns;
      recorder_->ExpectSweep(is_last_ ? Recorder::Sweep::kLast : Recorder::Sweep::kEndOfPeriod);
    }
  }

  void Finish() {
    result_.profile = assembler_->Finish({});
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
  int64_t period_start_ns_ = case_.start_ns();
  int64_t sweep_start_ns_ = 0;
  bool is_last_ = false;
  Result result_;
};

// Turns what the kernel says into events of the case, and has each handled at once.
class EventWriter final : public KernelSource::Reader {
 public:
  EventWriter(pb::Case& recorded, Driver& driver) : case_(recorded), driver_(driver) {}

  void OnRecord(const RecordView& view) override {
    NoteProbeStates();
    pb::Record& stored = *AddEvent().mutable_record();
    StoreRecord(view, stored);
    if (view->kind == RECORD_PAUSE_POINT || view->kind == RECORD_ALLOCATION) {
      StoreProbeHit(view->probe, *stored.mutable_probe());
    }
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

  void StoreProbeHit(const probe_hit& hit, pb::Record::ProbeHit& stored) const {
    stored.set_subject(hit.subject);
    stored.set_bytes(hit.bytes);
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

absl::Status EndPeriod(KernelSource& source, EventWriter& writer, bool is_last) {
  if (is_last) source.programs().StopSampling();
  source.Drain(writer);
  writer.Mark(is_last ? pb::Event::LAST_SWEEP_BEGINS : pb::Event::CLOSING_SWEEP_BEGINS);
  RETURN_IF_ERROR(source.Sweep(SWEEP_TAKES_STACKS, writer));
  writer.Mark(pb::Event::PERIOD_ENDS);
  return absl::OkStatus();
}

}  // namespace

Result Replay(const pb::Case& recorded) {
  ReplayingSystem system(recorded);
  Driver driver(system, nullptr);
  for (int index = 0; index < recorded.events_size(); ++index) driver.Handle(index);
  Result result = driver.TakeResult();
  result.misses.insert(result.misses.end(), system.misses().begin(), system.misses().end());
  return result;
}

absl::StatusOr<Result> Record(pb::Case& recorded, const std::function<void()>& release,
                              const std::function<bool()>& has_ended) {
  constexpr int64_t kSweepIntervalNs = 400 * kMillisecond;
  constexpr int kSweepsPerPeriod = 3;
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
    RETURN_IF_ERROR(sweeps % kSweepsPerPeriod == 0 ? EndPeriod(*source, writer, /*is_last=*/false)
                                                   : source->Sweep(SWEEP_TAKES_STACKS, writer));
  }
  RETURN_IF_ERROR(EndPeriod(*source, writer, /*is_last=*/true));
  return driver.TakeResult();
}

// The linker's --wrap gives these their meaning.
bool RealStillWaits(const Programs*, uint32_t) asm("__real__ZNK9everflame8Programs10StillWaitsEj");
bool WrapStillWaits(const Programs*, uint32_t) asm("__wrap__ZNK9everflame8Programs10StillWaitsEj");
void WrapSetBlindCopyBytes() asm("__wrap__ZN9everflame8Programs17SetBlindCopyBytesEmm");
Attachment RealAttach(Uprobes*,
                      Uprobes::Request) asm("__real__ZN9everflame7Uprobes6AttachENS0_7RequestE");
Attachment WrapAttach(Uprobes*,
                      Uprobes::Request) asm("__wrap__ZN9everflame7Uprobes6AttachENS0_7RequestE");

bool WrapStillWaits(const Programs* programs, uint32_t ticket) {
  Driver& driver = *Driver::current;
  if (driver.source() != nullptr) driver.wait_has_ended = !RealStillWaits(programs, ticket);
  return !driver.wait_has_ended;
}

void WrapSetBlindCopyBytes() {}

Attachment WrapAttach(Uprobes* uprobes, Uprobes::Request request) {
  Driver& driver = *Driver::current;
  Driver::Probes& probes = driver.probes[request.pid];
  probes.sites = request.sites;
  struct Both {
    Uprobes::Attachment shown;
    Attachment real;
  };
  const auto both = std::make_shared<Both>();
  if (driver.source() != nullptr) both->real = RealAttach(uprobes, std::move(request));
  const std::shared_ptr<Uprobes::Attachment> shown(both, &both->shown);
  probes.shown = shown;
  probes.real = both->real;
  return shown;
}

}  // namespace everflame::replay
