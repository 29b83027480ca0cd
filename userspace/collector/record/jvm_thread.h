#pragma once

#include "userspace/targets/process_image.h"

namespace everflame {

// Keeps up with the name and the role of one thread of a JVM.
class JvmThread {
 public:
  // Call this with each of the thread's records.
  void Observe(const record& record, ProcessImage& image, uint64_t batch);

  // Null while nothing is known beyond what the kernel says.
  const std::shared_ptr<const ThreadLabels>& labels() const { return labels_; }
  // Gives a sample from before the thread was known the first name that it was known by.
  void Complete(SampleKey& situation) const;

 private:
  void Look(hotspot::JavaThreads& threads, uint32_t inner_tid, bool renamed, uint64_t batch);
  void Set(std::string name, hotspot::ThreadRole role);

  uint64_t image_ = 0;
  std::string kernel_name_;
  bool is_java_ = false;
  bool kernel_follows_ = false;  // Its last name in the kernel began its last name in Java.
  bool changes_unannounced_ = false;
  int64_t looked_ns_ = 0;
  int64_t retry_ns_ = 0;
  std::shared_ptr<const ThreadLabels> labels_;
  std::shared_ptr<const ThreadLabels> first_labels_;
};

}  // namespace everflame
