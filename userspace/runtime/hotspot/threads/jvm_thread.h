#pragma once

#include "userspace/runtime/hotspot/watched_jvm.h"

namespace everflame::hotspot {

// Keeps up with the name and the role of one thread of a JVM.
class JvmThread final : public RuntimeThread {
 public:
  explicit JvmThread(WatchedJvm& jvm) : jvm_(jvm) {}

  void Observe(const Record& record) override;
  const std::shared_ptr<const ThreadLabels>& labels() const override { return labels_; }
  // Gives a sample from before the thread was known the first name that it was known by.
  void Revise(std::shared_ptr<const ThreadLabels>& labels) const override;

 private:
  void Update(std::optional<JavaThreads::Description> java, bool renamed);
  void Set(std::string name, ThreadRole role);

  WatchedJvm& jvm_;
  std::string kernel_name_;
  bool is_java_ = false;
  bool kernel_follows_ = false;  // Its last name in the kernel began its last name in Java.
  bool changes_unannounced_ = false;
  int64_t looked_ns_ = 0;
  int64_t retry_ns_ = 0;
  std::shared_ptr<const ThreadLabels> labels_;
  std::shared_ptr<const ThreadLabels> first_labels_;
};

}  // namespace everflame::hotspot
