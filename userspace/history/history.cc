#include "userspace/history/history.h"

#include <pthread.h>

#include "userspace/history/condense.h"

namespace everflame {

History::History(std::unique_ptr<HistoryStore> store)
    : store_(std::move(store)), writer_([this] {
        pthread_setname_np(pthread_self(), "everflame-store");
        while (const auto window = queue_.Pop()) store_->Append(**window);
      }) {}

History::~History() {
  queue_.Close();
  writer_.join();
}

void History::Consume(std::shared_ptr<const Profile> window) {
  const size_t bytes = HeldBytes(*window);
  if (!queue_.TryPush(window, bytes)) ++dropped_;
}

HistoryStats History::stats() const {
  HistoryStats stats = store_->stats();
  stats.windows_dropped = dropped_;
  return stats;
}

}  // namespace everflame
