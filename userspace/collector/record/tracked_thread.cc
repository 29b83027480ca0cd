#include "userspace/collector/record/tracked_thread.h"

#include <algorithm>

namespace everflame {

void TrackedThread::Observe(const record& record, const std::shared_ptr<ProcessImage>& image,
                            uint64_t batch) {
  tid_ = static_cast<pid_t>(record.who.tid);
  if (image_ != image) {
    if (image_) running().earlier_images.push_back(std::move(image_));
    image_ = image;
    last_wait.reset();
  }
  if (!java_ && image->watched_jvm() != nullptr) java_ = std::make_unique<JvmThread>();
  if (java_) java_->Observe(record, *image, batch);
}

void TrackedThread::ForgetThePast(bool is_dormant) {
  if (is_dormant) running_.reset();
  if (running_) running_->earlier_images.clear();
}

SampleKey TrackedThread::Named(const record& record, SampleKey situation) const {
  situation.thread = java_ ? java_->labels() : nullptr;
  if (situation.image == 0) situation.image = image_->id();
  std::memcpy(situation.thread_name.data(), record.who.thread_name, NAME_BYTES);
  return situation;
}

// Inside exec, the record already has the new program's name.
SampleKey TrackedThread::Unseen(const record& record) const {
  const SampleKey* before = exiting();
  if (before == nullptr) return Named(record);
  return {.thread_name = before->thread_name, .thread = before->thread, .image = before->image};
}

void TrackedThread::Label(RawSample& sample) const {
  ProcessImage* image = image_.get();
  if (running_) {
    const auto& earlier = running_->earlier_images;
    const auto found = std::ranges::find(earlier, sample.situation.image, &ProcessImage::id);
    if (found != earlier.end()) image = found->get();
  }
  sample.process = image->Labels();
  sample.tid = tid_;
  if (java_) java_->Complete(sample.situation);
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
