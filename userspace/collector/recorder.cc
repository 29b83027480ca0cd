#include "userspace/collector/recorder.h"

#include <algorithm>
#include <cstring>

#include "userspace/base/clock.h"
#include "userspace/collector/wait_hint.h"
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

hotspot::PauseOverlap PausesDuring(const Wait& wait, const hotspot::PauseLog& log) {
  const int64_t start_ns = wait.end_ns - wait.length_ns();
  return wait.blocked_ns == 0 ? log.OverlapOfPreemption(start_ns, wait.end_ns)
                              : log.Overlap(start_ns, start_ns + wait.blocked_ns);
}

Situation WithoutStacks(const RecordView& view, const ProcessImage& image, const JvmThread& java) {
  Situation situation{.thread = java.labels(), .image = image.id()};
  std::memcpy(situation.thread_name.data(), view->who.thread_name, NAME_BYTES);
  return situation;
}

}  // namespace

Recorder::Recorder(const RecorderOptions& options, std::function<bool(pid_t)> has_pending_exec,
                   Programs* programs)
    : max_depth_(options.max_depth),
      context_{.binaries = BinaryCache(options.max_open_files, options.max_rule_bytes),
               .perf_map_limits = options.perf_map_limits,
               .perf_map_memory = SharedBudget(2 * options.perf_map_limits.max_memory_bytes),
               .java_memory = SharedBudget(options.max_java_bytes),
               .start_ns = MonotonicNs()},
      processes_(context_, std::move(has_pending_exec)),
      gate_(options.rules, programs, context_.discarded),
      jvm_probes_(options.jvm_probes, programs != nullptr ? &programs->uprobes() : nullptr,
                  context_) {}

// A process is sampled while it is undecided, but not probed.
bool Recorder::Admit(const RecordView& view, const std::shared_ptr<ProcessImage>& image) {
  const ProcessGate::Verdict verdict = gate_.OnRecord(view, image);
  if (verdict == ProcessGate::Verdict::kUndecided) return true;
  if (verdict == ProcessGate::Verdict::kIncluded) {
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

Recorder::Thread& Recorder::ThreadFor(const RecordView& view,
                                      const std::shared_ptr<ProcessImage>& image) {
  auto found = threads_.find(view->who.thread_key);
  if (found == threads_.end()) {
    const auto start_ns = static_cast<int64_t>(view->totals.tracked_since_ns);
    Thread thread{.ledger = ThreadLedger(std::max(start_ns, last_sweep_ns_)),
                  .checkpoint_ns = view.time_ns()};
    found = threads_.emplace(view->who.thread_key, std::move(thread)).first;
    ++new_threads_;
  }
  Thread& thread = found->second;
  thread.tid = static_cast<pid_t>(view->who.tid);
  if (thread.images.empty() || thread.images.back() != image) thread.images.push_back(image);
  thread.java.Observe(*view.header, *image, context_.batch);
  return thread;
}

StackPtr Recorder::WalkUserStack(const RecordView& view, ProcessImage& image) {
  frames_.clear();
  const bool complete =
      view.Has(FLAG_USER_STACK) &&
      image.Walk(view.UserRegisters(), view.user_stack, max_depth_, frames_) == WalkEnd::kRoot;
  return stacks_.Intern(view->kind == RECORD_ALLOCATION ? WithoutAllocatorFrames(frames_) : frames_,
                        !complete);
}

StackPtr Recorder::InternKernelStack(const RecordView& view) {
  if (view.kernel_stack.empty()) return nullptr;
  frames_.clear();
  for (const uint64_t address : view.kernel_stack) {
    const bool interrupted = frames_.empty() && view->kind == RECORD_ON_CPU;
    frames_.push_back({.code = kernel_.get(), .position = interrupted ? address : address - 1});
  }
  return stacks_.Intern(frames_, false);
}

Situation Recorder::Capture(const RecordView& view, ProcessImage& image, const Thread& thread) {
  Situation situation = WithoutStacks(view, image, thread.java);
  if (view.Has(FLAG_PARTING) && thread.parting) {
    situation = *thread.parting;
  } else {
    if (!view.Has(FLAG_KERNEL_THREAD)) situation.user = WalkUserStack(view, image);

    situation.syscall = std::max(view->syscall, -1);
    situation.compat_syscall = view.Has(FLAG_COMPAT_SYSCALL);
  }
  situation.kernel = InternKernelStack(view);
  situation.after_wait = view->kind == RECORD_WAIT;
  situation.hint = view->kind == RECORD_ON_CPU ? WaitHint::kNone : HintOfWait(*view.header);
  if (const Wait wait = WaitOf(*view.header); wait.length_ns() != 0 && image.jvm() != nullptr) {
    situation.pause = PausesDuring(wait, image.jvm()->pauses());
  }
  return situation;
}

ThreadLedger::Output Recorder::OutputOf(const Thread& thread) {
  return [this, &thread](RawSample sample) {
    const auto image = std::ranges::find(thread.images, sample.situation.image, &ProcessImage::id);
    sample.process = (image == thread.images.end() ? thread.images.back() : *image)->Labels();
    sample.tid = thread.tid;
    thread.java.Complete(sample.situation);
    profile_.samples.push_back(std::move(sample));
  };
}

void Recorder::OnCheckpoint(const RecordView& view, ProcessImage& image, Thread& thread) {
  if (thread.exited) {
    if (view.IsSample()) ++stray_samples_;
    return;
  }
  if (view.IsSample()) {
    thread.ledger.CountStack(thread.swept.emplace(Capture(view, image, thread)));
  } else if (!view.Has(FLAG_SAME_STACK)) {
    thread.swept.reset();
  }
  thread.exited = view->kind == RECORD_EXIT;
  thread.checkpoint_ns = view.time_ns();
  const thread_totals& totals = view->totals;
  thread.ledger.Settle({.tracked_since_ns = static_cast<int64_t>(totals.tracked_since_ns),
                        .totals = {.cpu_ns = static_cast<int64_t>(totals.cpu_ns),
                                   .blocked_ns = static_cast<int64_t>(totals.blocked_ns),
                                   .runqueue_ns = static_cast<int64_t>(totals.runqueue_ns)},
                        .wait = WaitOf(*view.header),
                        .waiting_in = thread.swept,
                        .exited = thread.exited,
                        .blocked_unseen_ns = static_cast<int64_t>(totals.blocked_unseen_ns),
                        .unseen = WithoutStacks(view, image, thread.java)},
                       rates_, OutputOf(thread));
  if (!view.Has(FLAG_PARTING)) thread.images.erase(thread.images.begin(), thread.images.end() - 1);
}

// Its weight is final, so it does not wait in the ledger.
void Recorder::OnAllocation(const RecordView& view, ProcessImage& image, const Thread& thread) {
  OutputOf(thread)({.situation = Capture(view, image, thread),
                    .stacks = 1,
                    .allocated_bytes = static_cast<int64_t>(view->probe.bytes),
                    .allocated_class = jvm_probes_.AllocatedClass(view, image)});
}

void Recorder::OnRecord(const RecordView& view) {
  if (++records_ % kRecordsPerReview == 0 && review_) review_();
  if (ignores_new_threads_ && !threads_.contains(view->who.thread_key)) {
    if (view.IsSample()) ++ignored_samples_;
    return;
  }
  const std::shared_ptr<ProcessImage>& shared_image = processes_.ImageFor(*view.header);
  if (!Admit(view, shared_image)) return;
  ProcessImage& image = *shared_image;
  Thread& thread = ThreadFor(view, shared_image);
  if (view.IsSample()) ++new_samples_;
  const auto weight_ns = static_cast<int64_t>(view->weight_ns);
  switch (view->kind) {
    case RECORD_ON_CPU:
    case RECORD_WAIT: {
      const Situation situation = Capture(view, image, thread);
      if (view->kind == RECORD_ON_CPU) return thread.ledger.AddTick(situation, weight_ns);
      ++wait_samples_;
      thread.ledger.CountStack(situation);
      return thread.ledger.AddWait(situation, WaitOf(*view.header), weight_ns);
    }
    case RECORD_CHECKPOINT:
    case RECORD_EXIT:
      return OnCheckpoint(view, image, thread);
    case RECORD_ALLOCATION:
      return OnAllocation(view, image, thread);
    case RECORD_PARTING:
      thread.parting = Capture(view, image, thread);
      return;
    case RECORD_EXEC:
      thread.parting.reset();
      context_.saw_fleeting_code = true;
      return image.OpenMappedFiles();
    default:
      return;
  }
}

Recorder::Activity Recorder::TakeActivity() {
  ++context_.batch;
  return {.wait_samples = std::exchange(wait_samples_, 0),
          .saw_fleeting_code = std::exchange(context_.saw_fleeting_code, false),
          .saw_java = std::exchange(context_.saw_java, false)};
}

// Threads that ended while their JVM was starting came before its main class was known.
void Recorder::RelabelEarlyJvmSamples() {
  absl::flat_hash_map<uint64_t, const std::string*> services;
  for (const JvmUsage& usage : profile_.jvm_usage) {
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
  profile_.jvm_usage = processes_.TakeJvmUsage();
  RelabelEarlyJvmSamples();
  for (auto item = threads_.begin(); item != threads_.end();) {
    Thread& thread = item->second;
    const int64_t silent_ns = sweep_start_ns - thread.checkpoint_ns;
    if (is_last || thread.exited || silent_ns > 0) thread.ledger.Flush(OutputOf(thread));
    if (silent_ns > (thread.exited ? kExitGraceNs : kForgetThreadNs)) {
      threads_.erase(item++);
    } else {
      ++item;
    }
  }
  gate_.Filter(profile_, is_last);
  profile_.bytes = stacks_.bytes() + profile_.samples.size() * sizeof(RawSample);
  stacks_.Clear();
  new_samples_ = new_threads_ = context_.new_mapping_bytes = 0;
  last_sweep_ns_ = sweep_start_ns;
  processes_.ForgetUnseenSince(sweep_start_ns - kExitGraceNs);
  jvm_probes_.EndPeriod(is_last);
  context_.binaries.Trim(sweep_start_ns);
  RawProfile profile = std::exchange(profile_, {});
  profile_.samples.reserve(threads_.size());
  return profile;
}

size_t Recorder::PendingBytes() const {
  constexpr size_t kBytesPerThread = 2048;  // Many are the only thread of a new process.
  return stacks_.bytes() + new_samples_ * sizeof(RawSample) + new_threads_ * kBytesPerThread +
         context_.new_mapping_bytes;
}

void Recorder::FillIn(Health& health) const {
  health.lost["stray"] = stray_samples_;
  health.lost["memory_limit"] = ignored_samples_;
  health.discarded = context_.discarded;
  health.discarded["files_not_readable"] = context_.binaries.unreadable_files();
  health.discarded["files_over_limit"] = context_.binaries.files_over_limit();
  health.threads = threads_.size();
  health.processes = processes_.size();
  gate_.FillIn(health);
}

}  // namespace everflame
