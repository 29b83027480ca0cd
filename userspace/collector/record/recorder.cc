#include "userspace/collector/record/recorder.h"

#include <algorithm>

#include "userspace/base/clock.h"
#include "userspace/collector/record/wait_hint.h"
#include "userspace/profile/names.h"

namespace everflame {
namespace {

// An exiting process can take this long to free its memory, and is sampled meanwhile.
constexpr int64_t kExitGraceNs = kSecond;
// A thread that misses its checkpoints for this long has left the target.
constexpr int64_t kForgetThreadNs = 60 * kSecond;
// What a thread did is kept for this long, beyond its batch, for those that still wait for it.
constexpr int64_t kRememberDoingsNs = 3 * kSecond;
constexpr uint64_t kRecordsPerReview = 8;

WaitHint HintOf(const Record& record, const Stack* user, ProcessImage& image) {
  if (record.kind == RECORD_ON_CPU || record.kind == RECORD_WAKE) return WaitHint::kNone;
  const WaitHint hint = HintOfWait(record);
  const bool is_rust_lock = hint == WaitHint::kNone && user != nullptr && MayBeRustLock(record) &&
                            image.WaitsInRustLock(*user);
  return is_rust_lock ? WaitHint::kContendedFutex : hint;
}

// The runtimes have had their say. One that waits for a lock does so on a futex of its own.
void AnnotateNativeLock(const Record& record, WaitHint hint, ProcessImage& image,
                        SampleAnnotations& annotations) {
  const std::optional<FutexWait> futex = FutexWait::Of(record, hint);
  if (!futex || annotations.lock_id != 0) return;
  if (futex->is_surely_lock) annotations.lock_id = futex->address;
  annotations.labels.set_lock_variable(image.FindVariable(futex->address));
}

void StopProbing(ProcessImage& image) {
  for (Runtime* runtime : image.runtimes()) runtime->StopProbing();
}

}  // namespace

Recorder::Recorder(const RecorderOptions& options, KernelControl& kernel)
    : kernel_(kernel),
      all_cpus_sampled_(options.all_cpus_sampled),
      keeps_all_moments_(options.keeps_all_moments),
      context_(options.max_open_files, options.max_rule_bytes, options.runtimes,
               options.runtime_options, kernel),
      processes_(context_),
      filter_(options.rules, options.awaits_program_names, context_.session),
      undecided_(options.max_undecided_bytes),
      lost_cpu_(options.clocks_omit_interrupts),
      walker_(options.max_depth, stacks_, kernel),
      pools_(options.max_idle_samples),
      culprits_(options.keeps_all_moments) {}

void Recorder::ReleaseCaches(Pressure pressure) {
  processes_.ReleaseCaches(pressure);
  culprits_.ForgetBefore(MonotonicNs() - kSecond / 2);
}

// A process is sampled while it is undecided, but not probed.
bool Recorder::Admit(const Record& record, const std::shared_ptr<ProcessImage>& image) {
  const ProcessFilter::Decision decision = filter_.OnRecord(record, image);
  if (decision == ProcessFilter::Decision::kExcluded) {
    if (record.IsSample()) ++excluded_stacks_;
    StopProbing(*image);
    if (auto thread = threads_.extract(record.who.thread_key)) {
      thread.mapped().ledger.Flush(OutputOf(thread.mapped()));  // They are counted with the batch.
    }
    return false;
  }
  if (decision == ProcessFilter::Decision::kIncluded) {
    for (Runtime* runtime : image->runtimes()) runtime->Probe(record);
  }
  const auto claims = [&](Runtime* runtime) { return runtime->OnProbeHit(record); };
  if (!record.IsProbeHit() || std::ranges::any_of(image->runtimes(), claims)) return true;
  if (record.IsSample()) ++stray_samples_;
  return false;
}

TrackedThread& Recorder::ThreadFor(const Record& record,
                                   const std::shared_ptr<ProcessImage>& image) {
  constexpr size_t kBytesPerProcess = 2048;
  const auto [found, is_new] = threads_.try_emplace(
      record.who.thread_key, std::max(record.tracked_since_ns, last_sweep_ns_), keeps_all_moments_);
  if (is_new) new_bytes_ += record.who.tid == record.who.pid ? kBytesPerProcess : sizeof(RawSample);
  found->second.Observe(record, image);
  return found->second;
}

StackPtr Recorder::WalkUserStack(const Record& record, ProcessImage& image, TrackedThread& thread) {
  if (record.kind == RECORD_CHECKPOINT) return walker_.WalkWaitingThread(record, image);
  const bool was_swept = record.kind == RECORD_WAIT && thread.swept && thread.swept->user &&
                         thread.ledger.HasBookedStartOf(record.wait);
  if (was_swept && !thread.swept->user->truncated()) return thread.swept->user;
  return walker_.WalkSample(record, image, thread.running().stacks);
}

StackPtr Recorder::InternKernelStack(const Record& record) {
  if (record.kernel_stack.empty()) return nullptr;
  kernel_frames_.clear();
  for (const uint64_t address : record.kernel_stack) {
    const bool interrupted = kernel_frames_.empty() && record.kind == RECORD_ON_CPU;
    kernel_frames_.push_back(
        {.code = kernel_code_.get(), .position = interrupted ? address : address - 1});
  }
  return stacks_.Intern(kernel_frames_, WalkEnd::kRoot);
}

SampleKey Recorder::Capture(const Record& record, ProcessImage& image, TrackedThread& thread,
                            SampleAnnotations* annotations) {
  SampleKey key = thread.Named(record);
  if (record.Has(FLAG_EXITING) && thread.exiting() != nullptr) {
    key = *thread.exiting();
  } else {
    if (!record.Has(FLAG_KERNEL_THREAD)) key.user = WalkUserStack(record, image, thread);
    key.syscall = record.syscall;
    key.compat_syscall = record.Has(FLAG_COMPAT_SYSCALL);
  }
  key.kernel = InternKernelStack(record);
  key.from_scheduler = record.kind == RECORD_WAIT || record.kind == RECORD_WAKE;
  key.hint = HintOf(record, key.user.get(), image);
  SampleAnnotations said;
  for (Runtime* runtime : image.runtimes()) runtime->Annotate(record, key.user, said);
  AnnotateNativeLock(record, key.hint, image, said);
  key.pause = said.pause;
  key.labels = std::move(said.labels);
  if (ReadsAcceptedSocket(record))
    key.labels.Add(names::kSocket, std::string(names::kAcceptedSocket));
  new_bytes_ += key.labels.MemoryBytes();
  if (annotations != nullptr) *annotations = std::move(said);
  return key;
}

SharedSampleKey Recorder::Share(SampleKey key) {
  key.thread = nullptr;
  key.thread_name = {};
  if (const auto known = sample_keys_.find(&key); known != sample_keys_.end()) return *known;
  return *sample_keys_.insert(std::make_shared<const SampleKey>(std::move(key))).first;
}

ThreadLedger::Output Recorder::OutputOf(const TrackedThread& thread) {
  if (thread.ledger.has_ticks()) {
    return [this, &thread](RawSample sample) {
      thread.Label(sample);
      batch_.samples.push_back(std::move(sample));
    };
  }
  return [this, &thread](RawSample sample) {
    thread.Label(sample);
    pools_.Add(std::move(sample));
  };
}

// Its weight is final, so it does not wait in the ledger.
void Recorder::OnProbeSample(const Record& record, ProcessImage& image, TrackedThread& thread) {
  SampleAnnotations annotations;
  RawSample sample{.key = Capture(record, image, thread, &annotations),
                   .stacks = 1,
                   .amount = record.weight,
                   .amount_type = annotations.sample_type};
  if (keeps_all_moments_) sample.moments = {{.start_ns = record.time_ns, .weight = record.weight}};
  thread.Label(sample);
  batch_.samples.push_back(std::move(sample));
}

// The samples of one program must not stand for the time of the next.
void Recorder::OnExec(const Record& record, ProcessImage& image, TrackedThread& thread) {
  if (thread.exiting() != nullptr) {
    thread.ledger.Settle(CheckpointOf(record, thread), rates_, OutputOf(thread));
    thread.running().exiting.reset();
  }
  context_.session.urgency.code_is_short_lived = true;
  image.OpenMappedFiles();
}

void Recorder::OnExit(const Record& record, TrackedThread& thread) {
  thread.exited = true;
  thread.running().at_exit = std::make_unique<Checkpoint>(CheckpointOf(record, thread));
}

void Recorder::OnDeath(const Record& record) {
  const auto node = threads_.extract(record.who.thread_key);
  if (!node) return;
  TrackedThread& thread = node.mapped();
  thread.ledger.Settle(CheckpointOf(record, thread), rates_, OutputOf(thread));
}

void Recorder::OnRecord(const Record& record) {
  if (++records_ % kRecordsPerReview == 0 && review_) review_();
  if (const auto waiter = lock_sweep_.Take(record.who.thread_key)) Book(*waiter);
  if (record.kind == RECORD_DEAD) return OnDeath(record);
  if (ignores_new_threads_ && !threads_.contains(record.who.thread_key)) {
    if (record.IsSample()) ++ignored_samples_;
    return;
  }
  const std::shared_ptr<ProcessImage>& shared_image = processes_.ImageFor(record);
  if (!Admit(record, shared_image)) return;
  ProcessImage& image = *shared_image;
  TrackedThread& thread = ThreadFor(record, shared_image);
  if (record.IsSample()) new_bytes_ += sizeof(RawSample);
  switch (record.kind) {
    case RECORD_ON_CPU:
      return OnTick(record, image, thread);
    case RECORD_WAKE:
      return OnWake(record, image, thread);
    case RECORD_WAIT:
      return OnWait(record, image, thread);
    case RECORD_CHECKPOINT:
      return OnCheckpoint(record, image, thread);
    case RECORD_EXIT:
      return OnExit(record, thread);
    case RECORD_ALLOCATION:
      return OnProbeSample(record, image, thread);
    case RECORD_EXITING:
      thread.running().exiting = Capture(record, image, thread);
      return;
    case RECORD_EXEC:
      return OnExec(record, image, thread);
    default:
      return;
  }
}

Recorder::Activity Recorder::EndDrain() {
  ++context_.session.drain;
  processes_.EndDrain();
  return {std::exchange(context_.session.urgency, {}), walker_.TakeSawGap()};
}

void Recorder::CollectReports(int64_t from_ns, int64_t to_ns) {
  processes_.ForEach([&](ProcessImage& image) {
    RuntimeReport report;
    bool has_reported = false;
    for (Runtime* runtime : image.runtimes()) has_reported |= runtime->Report(report);
    if (!has_reported) return;
    batch_.reports.push_back(
        {image.id(), image.Labels(), image.LivedNs(from_ns, to_ns), std::move(report)});
  });
}

// A thread may have ended before its process's labels were known, so they are settled only here.
void Recorder::ResolveLabels(bool is_last) {
  const int64_t now_ns = is_last ? INT64_MAX : MonotonicNs();
  filter_.ReviewAll(now_ns);
  undecided_.SortOut(batch_, [&](uint64_t id, const SharedProcessLabels& sampled_as) {
    ProcessImage* image = processes_.Find(sampled_as->pid, id);
    return filter_.Resolve(id, image != nullptr ? image->Labels() : sampled_as, now_ns);
  });
  filter_.ForgetEnded(now_ns);
}

RawBatch Recorder::TakeBatch(int64_t sweep_start_ns, int64_t duration_ns, bool is_last) {
  EndSweep();
  CollectReports(sweep_start_ns - duration_ns, sweep_start_ns);
  for (auto item = threads_.begin(); item != threads_.end();) {
    TrackedThread& thread = item->second;
    if (const std::unique_ptr<Checkpoint> at_exit = thread.TakeExitCheckpoint()) {
      thread.ledger.Settle(*at_exit, rates_, OutputOf(thread));
    }
    const int64_t silent_ns = sweep_start_ns - thread.ledger.settled_until_ns();
    if (is_last || thread.exited || silent_ns > 0) thread.ledger.Flush(OutputOf(thread));
    if (silent_ns > (thread.exited ? kExitGraceNs : kForgetThreadNs)) {
      threads_.erase(item++);
    } else {
      ++item;
    }
  }
  pools_.MoveTo(batch_.samples);
  ResolveLabels(is_last);
  batch_.bytes = stacks_.bytes();
  for (const RawSample& sample : batch_.samples) {
    batch_.bytes += sizeof(sample) * (sample.waiter ? 2 : 1) + sample.key.labels.MemoryBytes() +
                    sample.moments.size() * sizeof(RawMoment);
  }
  culprits_.ForgetBefore(is_last ? INT64_MAX : sweep_start_ns - kRememberDoingsNs);
  stacks_.Clear();
  sample_keys_.clear();
  walker_.EndBatch();
  lost_cpu_.EndBatch();
  new_bytes_ = context_.new_mapping_bytes = 0;
  last_sweep_ns_ = sweep_start_ns;
  processes_.ForgetUnseenSince(sweep_start_ns - kExitGraceNs);
  if (is_last) {
    processes_.ForEach(StopProbing);  // Detaching goes on while the batch is symbolized.
    for (const auto& [type, loader] : context_.loaders) loader->OnSessionEnd();
  }
  batch_.open_files = context_.binaries.Trim(sweep_start_ns);
  return std::exchange(batch_, {});
}

size_t Recorder::PendingBytes() const {
  return stacks_.bytes() + new_bytes_ + context_.new_mapping_bytes;
}

void Recorder::FillIn(SessionStats& stats) const {
  stats.taken += swept_samples_;
  stats.lost["stray"] = stray_samples_;
  stats.lost["memory_limit"] = ignored_samples_;
  stats.discarded = context_.session.discarded;
  stats.discarded["files_not_readable"] = context_.binaries.unreadable_files();
  stats.discarded["files_over_limit"] = context_.binaries.files_over_limit();
  stats.discarded["descriptor_shortages"] = context_.binaries.descriptors()->shortages();
  stats.threads = threads_.size();
  stats.processes = processes_.size();
  stats.excluded_processes = filter_.excluded_processes();
  stats.processes -= std::min(stats.processes, stats.excluded_processes);
  stats.excluded_stacks = excluded_stacks_ + undecided_.excluded_stacks();
  stats.lost["verdict_too_slow"] = undecided_.lost_stacks();
  if (const uint64_t withheld = undecided_.withheld_stacks(); withheld != 0) {
    stats.discarded[UndecidedSamples::kStacksOfUnknownPods] = withheld;
  }
  stats.discarded["thread_totals"] = undecided_.lost_totals();
}

}  // namespace everflame
