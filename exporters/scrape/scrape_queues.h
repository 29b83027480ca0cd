#pragma once

#include <deque>
#include <mutex>

#include "exporters/prometheus/families.h"
#include "exporters/push/profile_parts.h"
#include "userspace/base/clock.h"
#include "userspace/profile/sink.h"

namespace everflame {

// What a store keeps as one series. A scraper gives a whole response one set of labels, so each
// series is a target of its own.
struct ScrapeSeries {
  std::string id;  // The same in every run.
  std::string name;
  StoreLabels labels;
};

// Keeps each series of each window until a scraper has fetched it, so that scrapes neither overlap
// nor leave gaps. It does no work while nobody scrapes. Any thread may call any method.
class ScrapeQueues final : public Sink {
 public:
  static constexpr size_t kMaxScrapers = 4;
  static constexpr size_t kMaxSeries = 4096;  // For each scraper.
  // For this long, a part waits, and an idle series or scraper is remembered.
  static constexpr int64_t kKeepNs = 600 * kSecond;

  // `labels` go on every series that lacks them. The scrapers share `max_bytes` evenly.
  ScrapeQueues(StoreLabels labels, size_t max_bytes, std::function<int64_t()> clock = MonotonicNs);

  void Consume(std::shared_ptr<const Profile> window) override;

  // Both begin to keep windows for a scraper that is new.
  absl::StatusOr<std::vector<ScrapeSeries>> List(const std::string& scraper);
  // What the series has gained since the last call, which may be nothing.
  absl::StatusOr<Profile> Take(const std::string& scraper, const std::string& id);

  MetricFamilies Metrics() const;

 private:
  struct Waiting {
    std::shared_ptr<const ProfilePart> part;  // Scrapers share it.
    int64_t since_ns = 0;
  };
  struct Series {
    ScrapeSeries target;
    Profile::ValueType type;
    Profile::ValueType period_type;
    std::deque<Waiting> parts;
    int64_t active_ns = 0;
  };
  struct Scraper {
    std::map<std::string, Series> series;
    size_t bytes = 0;
    int64_t seen_ns = 0;
  };

  absl::StatusOr<Scraper*> Admit(const std::string& name);
  void Add(Scraper& scraper, const std::string& id, const Waiting& waiting);
  static Waiting Pop(Scraper& scraper, Series& series);
  uint64_t DropUntil(Scraper& scraper, int64_t until_ns);
  void Fit(Scraper& scraper);
  void Expire();

  const StoreLabels labels_;
  const size_t max_bytes_;
  const std::function<int64_t()> clock_;

  mutable std::mutex mutex_;
  std::map<std::string, Scraper> scrapers_;
  bool was_scraped_ = false;
  uint64_t fetched_ = 0;
  uint64_t dropped_ = 0;
  uint64_t expired_ = 0;
};

}  // namespace everflame
