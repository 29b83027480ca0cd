#include "userspace/collector/record/jvm_thread.h"

#include <algorithm>
#include <cstring>

#include "userspace/base/clock.h"

namespace everflame {
namespace {

// The kernel hears of a new name only if the thread chose it itself, and not from every JDK 8.
constexpr int64_t kRereadNameNs = 200 * kMillisecond;
constexpr int64_t kRereadChangingNameNs = 5 * kMillisecond;
constexpr int64_t kRereadSteadyNameNs = 5 * kSecond;
constexpr int64_t kRereadDormantNameNs = 300 * kSecond;
constexpr int64_t kFirstRetryNs = 10 * kMillisecond;
constexpr int64_t kLongestRetryNs = 10 * kSecond;

std::string_view ActivityOfRole(hotspot::ThreadRole role) {
  switch (role) {
    case hotspot::ThreadRole::kCollector:
      return "gc";
    case hotspot::ThreadRole::kCompiler:
      return "jit";
    case hotspot::ThreadRole::kVm:
      return "vm";
    default:
      return "app";
  }
}

}  // namespace

void JvmThread::Observe(const record& record, ProcessImage& image, uint64_t batch) {
  if (image_ != image.id()) *this = {};
  image_ = image.id();
  WatchedJvm* jvm = image.watched_jvm();
  if (jvm == nullptr) return;
  const std::string_view name(record.who.thread_name, strnlen(record.who.thread_name, NAME_BYTES));
  const bool renamed = name != kernel_name_ || (record.flags & FLAG_RENAMED) != 0;
  const auto now_ns = static_cast<int64_t>(record.time_ns);
  const bool dormant = (record.flags & FLAG_SAME_STACK) != 0 && labels_;
  if (!renamed && now_ns - looked_ns_ < (dormant ? kRereadDormantNameNs : retry_ns_)) return;
  if (renamed) kernel_follows_ = labels_ && hotspot::KernelAgrees(labels_->name, kernel_name_);
  kernel_name_ = name;
  jvm->WithinAllowance([&] { Look(jvm->threads(), record.who.inner_tid, renamed, batch); });
  looked_ns_ = now_ns;
}

void JvmThread::Look(hotspot::JavaThreads& threads, uint32_t inner_tid, bool renamed,
                     uint64_t batch) {
  std::optional<hotspot::JavaThreads::Description> java =
      threads.Describe(inner_tid, kernel_name_, batch);
  if (java && !java->name.empty()) {
    const bool was_java = std::exchange(is_java_, true) && labels_;
    // The name is read after the record was made. If it is already the next, the kernel has the
    // right one, or at least its beginning.
    if (was_java && renamed && kernel_follows_ && !hotspot::KernelAgrees(java->name, kernel_name_))
      java->name = kernel_name_;
    changes_unannounced_ =
        changes_unannounced_ || (was_java && !renamed && labels_->name != java->name);
    retry_ns_ = changes_unannounced_
                    ? kRereadChangingNameNs
                    : std::clamp(retry_ns_ * 5 / 4, kRereadNameNs, kRereadSteadyNameNs);
    return Set(std::move(java->name), java->role);
  }
  retry_ns_ = renamed ? kFirstRetryNs : std::min(2 * retry_ns_, kLongestRetryNs);
  if (java || is_java_) {
    // The name is unreadable for now. The last one stands unless the kernel knows better.
    is_java_ = true;
    const auto role = java ? java->role : hotspot::ThreadRole::kApplication;
    const bool outdated = labels_ ? renamed && !hotspot::KernelAgrees(labels_->name, kernel_name_)
                                  : role != hotspot::ThreadRole::kApplication;
    if (outdated) Set(kernel_name_, role);
  } else if (const auto role = hotspot::RoleOfVmThread(kernel_name_)) {
    Set(kernel_name_, *role);
  }
}

void JvmThread::Set(std::string name, hotspot::ThreadRole role) {
  ThreadLabels labels{.name = std::move(name), .activity = ActivityOfRole(role)};
  if (labels_ && *labels_ == labels) return;
  labels_ = std::make_shared<const ThreadLabels>(std::move(labels));
  if (!first_labels_ || !is_java_) first_labels_ = labels_;
}

void JvmThread::Complete(SampleKey& situation) const {
  // A thread of the JVM's own has one name, though it is born with that of its parent.
  if (situation.image == image_ && (!situation.thread || !is_java_)) {
    situation.thread = first_labels_;
  }
}

}  // namespace everflame
