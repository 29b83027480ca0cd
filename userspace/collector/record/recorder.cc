#include "userspace/collector/record/recorder.h"

#include <algorithm>
#include <bit>

#include "userspace/base/clock.h"
#include "userspace/collector/record/wait_hint.h"
#include "userspace/profile/names.h"

namespace everflame {
namespace {

// An exiting process can take this long to free its memory, and is sampled meanwhile.
constexpr int64_t kExitGraceNs = kSecond;
// A thread that misses its checkpoints for this long has left the target.
constexpr int64_t kForgetThreadNs = 60 * kSecond;
constexpr uint64_t kRecordsPerReview = 8;

Wait WaitOf(const record& record) {
  return {.end_ns = static_cast<int64_t>(record.time_ns),
          .blocked_ns = static_cast<int64_t>(record.wait.blocked_ns),
          .runqueue_ns = static_cast<int64_t>(record.wait.runqueue_ns)};
}

WaitHint HintOf(const RecordView& view, const Stack* user, ProcessImage& image) {
  if (view->kind == RECORD_ON_CPU) return WaitHint::kNone;
  const WaitHint hint = HintOfWait(*view.header);
  const bool is_rust_lock = hint == WaitHint::kNone && user != nullptr &&
                            MayBeRustLock(*view.header) && image.WaitsInRustLock(*user);
  return is_rust_lock ? WaitHint::kContendedFutex : hint;
}

hotspot::PauseOverlap PausesDuring(const Wait& wait, const hotspot::PauseLog& log) {
  const int64_t start_ns = wait.end_ns - wait.length_ns();
  return wait.blocked_ns == 0 ? log.OverlapOfPreemption(start_ns, wait.end_ns)
                              : log.Overlap(start_ns, start_ns + wait.blocked_ns);
}

}  // namespace

Recorder::Recorder(const RecorderOptions& options, std::function<bool(pid_t)> has_pending_exec,
                   Programs* programs, const KernelFeatures& features)
    : programs_(programs),
      all_cpus_sampled_(options.all_cpus_sampled),
      context_{.binaries = BinaryCache(options.max_open_files, options.max_rule_bytes),
               .perf_map_limits = options.perf_map_limits,
               .perf_map_memory = SharedBudget(2 * options.perf_map_limits.max_memory_bytes),
               .java_memory = SharedBudget(options.max_java_bytes),
               .start_ns = MonotonicNs()},
      processes_(context_, std::move(has_pending_exec)),
      filter_(options.rules, options.holding, programs, context_.discarded),
      jvm_probes_(options.jvm_probes, programs != nullptr ? &programs->uprobes() : nullptr,
                  context_),
      lost_cpu_(features.clocks_omit_interrupts),
      walker_(options.max_depth, stacks_, programs),
      pools_(options.max_idle_samples) {}

// A process is sampled while it is undecided, but not probed.
bool Recorder::Admit(const RecordView& view, const std::shared_ptr<ProcessImage>& image) {
  const ProcessFilter::Verdict verdict = filter_.OnRecord(view, image);
  if (verdict == ProcessFilter::Verdict::kUndecided) return true;
  if (verdict == ProcessFilter::Verdict::kIncluded) {
    const bool belongs = jvm_probes_.OnRecord(view, image);
    if (!belongs && view.IsSample()) ++stray_samples_;
    return belongs;
  }
  jvm_probes_.Detach(*image);
  if (auto thread = threads_.extract(view->who.thread_key)) {
    thread.mapped().ledger.Flush(OutputOf(thread.mapped()));  // For the gate to judge and count.
  }
  return false;
}

TrackedThread& Recorder::ThreadFor(const RecordView& view,
                                   const std::shared_ptr<ProcessImage>& image) {
  constexpr size_t kBytesPerProcess = 2048;
  const auto start_ns = static_cast<int64_t>(view->totals.tracked_since_ns);
  const auto [found, is_new] =
      threads_.try_emplace(view->who.thread_key, std::max(start_ns, last_sweep_ns_));
  if (is_new) new_bytes_ += view->who.tid == view->who.pid ? kBytesPerProcess : sizeof(RawSample);
  found->second.Observe(*view.header, image, context_.batch);
  return found->second;
}

StackPtr Recorder::WalkUserStack(const RecordView& view, ProcessImage& image,
                                 TrackedThread& thread) {
  if (view->kind == RECORD_CHECKPOINT) return walker_.WalkWaitingThread(view, image);
  const bool was_swept = view->kind == RECORD_WAIT && thread.swept && thread.swept->user &&
                         thread.ledger.HasBookedStartOf(WaitOf(*view.header));
  if (was_swept && !thread.swept->user->truncated()) return thread.swept->user;
  return walker_.WalkSample(view, image, thread.running().stacks);
}

StackPtr Recorder::InternKernelStack(const RecordView& view) {
  if (view.kernel_stack.empty()) return nullptr;
  kernel_frames_.clear();
  for (const uint64_t address : view.kernel_stack) {
    const bool interrupted = kernel_frames_.empty() && view->kind == RECORD_ON_CPU;
    kernel_frames_.push_back(
        {.code = kernel_.get(), .position = interrupted ? address : address - 1});
  }
  return stacks_.Intern(kernel_frames_, WalkEnd::kRoot);
}

SampleKey Recorder::Capture(const RecordView& view, ProcessImage& image, TrackedThread& thread) {
  SampleKey situation = thread.Named(*view.header);
  if (view.Has(FLAG_EXITING) && thread.exiting() != nullptr) {
    situation = *thread.exiting();
  } else {
    if (!view.Has(FLAG_KERNEL_THREAD)) situation.user = WalkUserStack(view, image, thread);
    situation.syscall = std::max(view->syscall, -1);
    situation.compat_syscall = view.Has(FLAG_COMPAT_SYSCALL);
  }
  situation.kernel = InternKernelStack(view);
  situation.after_wait = view->kind == RECORD_WAIT;
  situation.hint = HintOf(view, situation.user.get(), image);
  if (const Wait wait = WaitOf(*view.header); wait.length_ns() != 0 && image.jvm() != nullptr) {
    situation.pause = PausesDuring(wait, image.jvm()->pauses());
  }
  return situation;
}

SharedSampleKey Recorder::Share(SampleKey situation) {
  situation.thread = nullptr;
  situation.thread_name = {};
  if (const auto known = sample_keys_.find(&situation); known != sample_keys_.end()) return *known;
  return *sample_keys_.insert(std::make_shared<const SampleKey>(std::move(situation))).first;
}

ThreadLedger::Output Recorder::OutputOf(const TrackedThread& thread) {
  if (thread.ledger.has_ticks()) {
    return [this, &thread](RawSample sample) {
      thread.Label(sample);
      profile_.samples.push_back(std::move(sample));
    };
  }
  return [this, &thread](RawSample sample) {
    thread.Label(sample);
    pools_.Add(std::move(sample));
  };
}

void Recorder::OnWait(const RecordView& view, ProcessImage& image, TrackedThread& thread) {
  const SampleKey situation = Capture(view, image, thread);
  const Wait wait = WaitOf(*view.header);
  ++wait_samples_;
  thread.ledger.CountStack(situation);
  thread.ledger.AddWait(situation, wait, static_cast<int64_t>(view->weight_ns));
  if (wait.blocked_ns > 0) thread.last_wait = Share(situation);
}

void Recorder::WalkNewWait(const RecordView& view, ProcessImage& image, TrackedThread& thread) {
  const auto still_waits = [&] { return programs_->StillWaits(view->wait_ticket); };
  if (!still_waits()) return;
  const SampleKey situation = Capture(view, image, thread);
  if (!still_waits()) return;  // Then the wait has ended, and is reported like any other.
  ++swept_samples_;
  thread.ledger.CountStack(situation);
  thread.swept = Share(situation);
}

// What cut a stack may have passed, and the thread may never run again to give us another. The
// result counts only if the next checkpoint finds that it still has not.
void Recorder::WalkOldWaitAgain(const RecordView& view, ProcessImage& image,
                                TrackedThread& thread) {
  const bool is_due = std::has_single_bit(++thread.sweeps_in_wait);
  if (!thread.swept) {
    thread.swept = Share(Capture(view, image, thread));
  } else if (is_due && thread.swept->user && thread.swept->user->truncated()) {
    SampleKey situation = *thread.swept;
    situation.user = walker_.WalkWaitingThread(view, image);
    if (!situation.user->truncated()) thread.swept = Share(std::move(situation));
  }
}

Checkpoint Recorder::CheckpointOf(const RecordView& view, const TrackedThread& thread) {
  const thread_totals& totals = view->totals;
  Checkpoint checkpoint{.tracked_since_ns = static_cast<int64_t>(totals.tracked_since_ns),
                        .totals = {.cpu_ns = static_cast<int64_t>(totals.cpu_ns),
                                   .blocked_ns = static_cast<int64_t>(totals.blocked_ns),
                                   .runqueue_ns = static_cast<int64_t>(totals.runqueue_ns)},
                        .wait = WaitOf(*view.header),
                        .is_final = view->kind != RECORD_CHECKPOINT || sweep_ == Sweep::kLast,
                        .blocked_unseen_ns = static_cast<int64_t>(totals.blocked_unseen_ns),
                        .unseen = thread.Unseen(*view.header),
                        .all_cpus_sampled = all_cpus_sampled_,
                        .lost_cpu = [this] { return lost_cpu_.Read(); }};
  if (thread.last_wait) checkpoint.last_wait = thread.Named(*view.header, *thread.last_wait);
  return checkpoint;
}

void Recorder::OnCheckpoint(const RecordView& view, ProcessImage& image, TrackedThread& thread) {
  if (thread.exited) return;
  const bool is_dormant = view.Has(FLAG_SAME_STACK);
  if (!is_dormant) {
    thread.swept.reset();
    thread.sweeps_in_wait = 0;
  }
  if (view->wait_ticket != 0) WalkNewWait(view, image, thread);
  if (thread.swept && view->wait.blocked_ns > 0) thread.last_wait = thread.swept;
  Checkpoint checkpoint = CheckpointOf(view, thread);
  if (thread.swept) {
    checkpoint.waiting_in = thread.Named(*view.header, *thread.swept);
    // The freezer can stop a sleeping thread without waking it.
    if (view.Has(FLAG_STOPPED)) checkpoint.waiting_in->hint = WaitHint::kStopped;
  }
  if (sweep_ != Sweep::kWithinPeriod) {
    thread.ledger.Settle(checkpoint, rates_, OutputOf(thread));
    if (!view.Has(FLAG_EXITING)) thread.ForgetThePast(is_dormant);
  } else if (checkpoint.waiting_in) {
    thread.ledger.AddWaitInProgress(*checkpoint.waiting_in, checkpoint.wait);
  }
  if (is_dormant) WalkOldWaitAgain(view, image, thread);
}

// Its weight is final, so it does not wait in the ledger.
void Recorder::OnAllocation(const RecordView& view, ProcessImage& image, TrackedThread& thread) {
  RawSample sample{.situation = Capture(view, image, thread),
                   .stacks = 1,
                   .allocated_bytes = static_cast<int64_t>(view->probe.bytes),
                   .allocated_class = jvm_probes_.AllocatedClass(view, image)};
  thread.Label(sample);
  profile_.samples.push_back(std::move(sample));
}

// The samples of one program must not stand for the time of the next.
void Recorder::OnExec(const RecordView& view, ProcessImage& image, TrackedThread& thread) {
  if (thread.exiting() != nullptr) {
    thread.ledger.Settle(CheckpointOf(view, thread), rates_, OutputOf(thread));
    thread.running().exiting.reset();
  }
  context_.saw_short_lived_code = true;
  image.OpenMappedFiles();
}

void Recorder::OnExit(const RecordView& view, TrackedThread& thread) {
  thread.exited = true;
  thread.running().at_exit = std::make_unique<Checkpoint>(CheckpointOf(view, thread));
}

void Recorder::OnDeath(const RecordView& view) {
  const auto node = threads_.extract(view->who.thread_key);
  if (!node) return;
  TrackedThread& thread = node.mapped();
  thread.ledger.Settle(CheckpointOf(view, thread), rates_, OutputOf(thread));
}

void Recorder::OnRecord(const RecordView& view) {
  if (++records_ % kRecordsPerReview == 0 && review_) review_();
  if (view->kind == RECORD_DEAD) return OnDeath(view);
  if (ignores_new_threads_ && !threads_.contains(view->who.thread_key)) {
    if (view.IsSample()) ++ignored_samples_;
    return;
  }
  const std::shared_ptr<ProcessImage>& shared_image = processes_.ImageFor(*view.header);
  if (!Admit(view, shared_image)) return;
  ProcessImage& image = *shared_image;
  TrackedThread& thread = ThreadFor(view, shared_image);
  if (view.IsSample()) new_bytes_ += sizeof(RawSample);
  switch (view->kind) {
    case RECORD_ON_CPU:
      return thread.ledger.AddTick(Capture(view, image, thread),
                                   static_cast<int64_t>(view->weight_ns));
    case RECORD_WAIT:
      return OnWait(view, image, thread);
    case RECORD_CHECKPOINT:
      return OnCheckpoint(view, image, thread);
    case RECORD_EXIT:
      return OnExit(view, thread);
    case RECORD_ALLOCATION:
      return OnAllocation(view, image, thread);
    case RECORD_EXITING:
      thread.running().exiting = Capture(view, image, thread);
      return;
    case RECORD_EXEC:
      return OnExec(view, image, thread);
    default:
      return;
  }
}

Recorder::Activity Recorder::TakeActivity() {
  ++context_.batch;
  processes_.EndBatch();
  return {.saw_short_lived_code = std::exchange(context_.saw_short_lived_code, false),
          .saw_java = std::exchange(context_.saw_java, false),
          .saw_stack_gap = walker_.TakeSawGap()};
}

// Threads that ended while their JVM was starting came before its main class was known.
void Recorder::RelabelEarlyJvmSamples() {
  absl::flat_hash_map<uint64_t, const std::string*> services;
  for (const RuntimeUsage& usage : profile_.usage) {
    services[usage.id] = &usage.labels.at(std::string(names::kServiceName));
  }
  for (RawSample& sample : profile_.samples) {
    const auto service = services.find(sample.situation.image);
    if (service == services.end() || sample.process->service == *service->second) continue;
    auto labels = std::make_shared<ProcessLabels>(*sample.process);
    labels->service = *service->second;
    sample.process = std::move(labels);
  }
}

RawProfile Recorder::TakeProfile(int64_t sweep_start_ns, bool is_last) {
  profile_.usage = processes_.TakeUsage();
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
  pools_.MoveTo(profile_.samples);
  RelabelEarlyJvmSamples();
  filter_.Filter(profile_, is_last);
  profile_.bytes = stacks_.bytes() + profile_.samples.size() * sizeof(RawSample);
  stacks_.Clear();
  sample_keys_.clear();
  walker_.EndPeriod();
  lost_cpu_.EndPeriod();
  new_bytes_ = context_.new_mapping_bytes = 0;
  last_sweep_ns_ = sweep_start_ns;
  processes_.ForgetUnseenSince(sweep_start_ns - kExitGraceNs);
  jvm_probes_.EndPeriod(is_last);
  profile_.open_files = context_.binaries.Trim(sweep_start_ns);
  return std::exchange(profile_, {});
}

size_t Recorder::PendingBytes() const {
  return stacks_.bytes() + new_bytes_ + context_.new_mapping_bytes;
}

void Recorder::FillIn(SessionStats& stats) const {
  stats.taken += swept_samples_;
  stats.lost["stray"] = stray_samples_;
  stats.lost["memory_limit"] = ignored_samples_;
  stats.discarded = context_.discarded;
  stats.discarded["files_not_readable"] = context_.binaries.unreadable_files();
  stats.discarded["files_over_limit"] = context_.binaries.files_over_limit();
  stats.discarded["descriptor_shortages"] = context_.binaries.descriptors()->shortages();
  stats.threads = threads_.size();
  stats.processes = processes_.size();
  filter_.FillIn(stats);
}

}  // namespace everflame
