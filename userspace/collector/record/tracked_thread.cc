#include "userspace/collector/record/tracked_thread.h"

#include <fmt/core.h>

#include <algorithm>

#include "userspace/profile/names.h"

namespace everflame {

void TrackedThread::Observe(const Record& record, const std::shared_ptr<ProcessImage>& image) {
  tid_ = static_cast<pid_t>(record.who.tid);
  if (record.quota_millicores != 0) quota_millicores_ = record.quota_millicores;
  inner_tid_ = record.who.inner_tid;
  std::memcpy(kernel_name_.data(), record.who.thread_name, NAME_BYTES);
  if (image_ != image) {
    in_runtime_.reset();
    if (image_) running().earlier_images.push_back(std::move(image_));
    image_ = image;
    last_wait.reset();
  }
  for (Runtime* runtime : image->runtimes()) {
    if (!in_runtime_) in_runtime_ = runtime->NewThread();
  }
  if (in_runtime_) in_runtime_->Observe(record);
}

void TrackedThread::ForgetThePast(bool is_dormant) {
  if (is_dormant) running_.reset();
  if (running_) running_->earlier_images.clear();
}

std::string_view TrackedThread::name() const {
  if (in_runtime_ && in_runtime_->labels()) return in_runtime_->labels()->name;
  return {kernel_name_.data(), strnlen(kernel_name_.data(), NAME_BYTES)};
}

SampleKey TrackedThread::Named(const Record& record, SampleKey key) const {
  key.thread = in_runtime_ ? in_runtime_->labels() : nullptr;
  if (key.image == 0) key.image = image_->id();
  std::memcpy(key.thread_name.data(), record.who.thread_name, NAME_BYTES);
  return key;
}

// Inside exec, the record already has the new program's name.
SampleKey TrackedThread::Unseen(const Record& record) const {
  const SampleKey* before = exiting();
  if (before == nullptr) return Named(record);
  return {.thread_name = before->thread_name, .thread = before->thread, .image = before->image};
}

void TrackedThread::Label(RawSample& sample) const {
  ProcessImage* image = image_.get();
  if (running_) {
    const auto& earlier = running_->earlier_images;
    const auto found = std::ranges::find(earlier, sample.key.image, &ProcessImage::id);
    if (found != earlier.end()) image = found->get();
  }
  sample.process = image->Labels();
  sample.tid = tid_;
  if (sample.throttled_ns > 0 && quota_millicores_ != 0) {
    sample.key.labels.Add(names::kQuota, fmt::format("{:g}", quota_millicores_ / 1000.0));
  }
  if (in_runtime_ && sample.key.image == image_->id()) in_runtime_->Revise(sample.key.thread);
}

TrackedThread::Running& TrackedThread::running() {
  if (!running_) running_ = std::make_unique<Running>();
  return *running_;
}

const SampleKey* TrackedThread::exiting() const {
  return running_ && running_->exiting ? &*running_->exiting : nullptr;
}

std::unique_ptr<Checkpoint> TrackedThread::TakeExitCheckpoint() {
  return running_ ? std::move(running_->at_exit) : nullptr;
}

}  // namespace everflame
