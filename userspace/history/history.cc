#include "userspace/history/history.h"

#include <pthread.h>
#include <spdlog/spdlog.h>

#include "userspace/history/downsample.h"

namespace everflame {

History::History(std::unique_ptr<HistoryStore> store)
    : store_(std::move(store)), writer_([this] {
        pthread_setname_np(pthread_self(), "everflame-store");
        while (const auto window = queue_.Pop()) store_->Append(**window);
      }) {}

History::~History() {
  if (writer_.joinable()) Finish().IgnoreError();
}

absl::Status History::Finish() {
  queue_.Close();
  writer_.join();
  return store_->Flush();
}

void History::Consume(std::shared_ptr<const Profile> window) {
  const size_t bytes = HeldBytes(*window);
  const UnixRange time{window->start_unix_ns, window->start_unix_ns + window->duration_ns};
  if (queue_.TryPush(window, bytes)) return;
  ++dropped_;
  spdlog::error("lost the window of history {}: the disk is too slow", time.Text());
}

HistoryStats History::stats() const {
  HistoryStats stats = store_->stats();
  stats.windows_dropped = dropped_;
  return stats;
}

}  // namespace everflame
