#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>
#include <utility>

namespace everflame {

// Hands values from one thread to another, and holds at most a number of bytes.
template <typename T>
class BoundedQueue {
 public:
  explicit BoundedQueue(size_t max_bytes) : max_bytes_(max_bytes) {}

  // Never waits. Returns false, and leaves `value` alone, if there is no room. An empty queue has
  // room for anything.
  bool TryPush(T& value, size_t bytes) {
    const std::lock_guard lock(mutex_);
    if (!items_.empty() && bytes_ + bytes > max_bytes_) return false;
    items_.emplace_back(std::move(value), bytes);
    bytes_ += bytes;
    changed_.notify_one();
    return true;
  }

  // Waits for a value. Nothing once the queue is closed and empty.
  std::optional<T> Pop() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return closed_ || !items_.empty(); });
    if (items_.empty()) return std::nullopt;
    auto [value, bytes] = std::move(items_.front());
    items_.pop_front();
    bytes_ -= bytes;
    return std::move(value);
  }

  void Close() {
    const std::lock_guard lock(mutex_);
    closed_ = true;
    changed_.notify_all();
  }

 private:
  const size_t max_bytes_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::pair<T, size_t>> items_;
  size_t bytes_ = 0;
  bool closed_ = false;
};

}  // namespace everflame
