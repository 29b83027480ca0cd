#include "userspace/runtime/hotspot/threads/jvm_thread.h"

#include <algorithm>
#include <cstring>

#include "userspace/base/clock.h"
#include "userspace/profile/schema.h"

namespace everflame::hotspot {
namespace {

// The kernel hears of a new name only if the thread chose it itself, and not from every JDK 8.
constexpr int64_t kRereadNameNs = 200 * kMillisecond;
constexpr int64_t kRereadChangingNameNs = 5 * kMillisecond;
constexpr int64_t kRereadSteadyNameNs = 5 * kSecond;
constexpr int64_t kRereadDormantNameNs = 300 * kSecond;
constexpr int64_t kFirstRetryNs = 10 * kMillisecond;
constexpr int64_t kLongestRetryNs = 10 * kSecond;

std::string_view ActivityOfRole(ThreadRole role) {
  switch (role) {
    case ThreadRole::kCollector:
      return activities::kGc;
    case ThreadRole::kCompiler:
      return activities::kJit;
    case ThreadRole::kVm:
      return activities::kVm;
    default:
      return activities::kApp;
  }
}

}  // namespace

void JvmThread::Observe(const Record& record) {
  const std::string_view name(record.who.thread_name, strnlen(record.who.thread_name, NAME_BYTES));
  const bool renamed = name != kernel_name_ || record.Has(FLAG_RENAMED);
  const int64_t now_ns = record.time_ns;
  const bool dormant = record.Has(FLAG_SAME_STACK) && labels_;
  if (!renamed && now_ns - looked_ns_ < (dormant ? kRereadDormantNameNs : retry_ns_)) return;
  if (renamed) kernel_follows_ = labels_ && KernelAgrees(labels_->name, kernel_name_);
  kernel_name_ = name;
  jvm_.DescribeThread(record.who.inner_tid, kernel_name_,
                      [&](auto java) { Update(std::move(java), renamed); });
  looked_ns_ = now_ns;
}

void JvmThread::Update(std::optional<JavaThreads::Description> java, bool renamed) {
  if (java && !java->name.empty()) {
    const bool was_java = std::exchange(is_java_, true) && labels_;
    // The name is read after the record was made. If it is already the next, the kernel has the
    // right one, or at least its beginning.
    if (was_java && renamed && kernel_follows_ && !KernelAgrees(java->name, kernel_name_))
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
    const auto role = java ? java->role : ThreadRole::kApplication;
    const bool outdated = labels_ ? renamed && !KernelAgrees(labels_->name, kernel_name_)
                                  : role != ThreadRole::kApplication;
    if (outdated) Set(kernel_name_, role);
  } else if (const auto role = RoleOfVmThread(kernel_name_)) {
    Set(kernel_name_, *role);
  }
}

void JvmThread::Set(std::string name, ThreadRole role) {
  ThreadLabels labels{.name = std::move(name), .activity = ActivityOfRole(role)};
  if (labels_ && *labels_ == labels) return;
  labels_ = std::make_shared<const ThreadLabels>(std::move(labels));
  if (!first_labels_ || !is_java_) first_labels_ = labels_;
}

void JvmThread::Revise(std::shared_ptr<const ThreadLabels>& labels) const {
  // A thread of the JVM's own has one name, though it is born with that of its parent.
  if (!labels || !is_java_) labels = first_labels_;
}

}  // namespace everflame::hotspot
