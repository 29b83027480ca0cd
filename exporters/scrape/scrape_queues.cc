#include "exporters/scrape/scrape_queues.h"

#include <absl/strings/escaping.h>

#include <algorithm>

#include "userspace/base/json_writer.h"
#include "userspace/base/text.h"
#include "userspace/net/sha256.h"
#include "userspace/profile/merge.h"

namespace everflame {
namespace {

// Pyroscope takes a profile of up to 4 MiB, but by default only 2 MiB in one burst.
constexpr size_t kMaxResponseBytes = size_t{1} << 20;

// Containers choose some labels, and must not be able to choose another series' id.
std::string IdOf(const ProfilePart& part) {
  const std::string text = JsonWriter().Array().Value(part.name).Value(part.labels).End().Take();
  constexpr size_t kIdBytes = 16;
  return absl::BytesToHexString(Sha256(text).substr(0, kIdBytes));
}

bool IsScraperName(std::string_view name) {
  constexpr size_t kMaxBytes = 64;
  return !name.empty() && name.size() <= kMaxBytes &&
         std::ranges::all_of(name, [](char letter) { return letter > ' ' && letter <= '~'; });
}

// A store adds up what it gets, so parts of a sum are joined. Of snapshots, the last one holds.
Profile Join(std::span<const std::shared_ptr<const ProfilePart>> parts) {
  Profile last = parts.back()->Decode();
  if (parts.size() == 1 || last.duration_ns == 0) return last;
  ProfileMerger sum;
  for (const auto& part : parts) sum.Add(part->Decode()).IgnoreError();  // They have one type.
  return std::move(sum).Build();
}

}  // namespace

ScrapeQueues::ScrapeQueues(StoreLabels labels, size_t max_bytes, std::function<int64_t()> clock)
    : labels_(std::move(labels)), max_bytes_(max_bytes), clock_(std::move(clock)) {}

void ScrapeQueues::Consume(std::shared_ptr<const Profile> window) {
  {
    const std::lock_guard lock(mutex_);
    Expire();
    if (scrapers_.empty()) return;
  }
  std::vector<ProfilePart> parts =
      PartsOfWindow(*window, labels_, kMaxResponseBytes, Dialect::kParca);
  const std::lock_guard lock(mutex_);
  const int64_t now_ns = clock_();
  for (ProfilePart& part : parts) {
    const std::string id = IdOf(part);
    const Waiting waiting{std::make_shared<const ProfilePart>(std::move(part)), now_ns};
    for (auto& [name, scraper] : scrapers_) Add(scraper, id, waiting);
  }
  for (auto& [name, scraper] : scrapers_) Fit(scraper);
}

void ScrapeQueues::Add(Scraper& scraper, const std::string& id, const Waiting& waiting) {
  auto found = scraper.series.find(id);
  if (found == scraper.series.end()) {
    if (scraper.series.size() == kMaxSeries) {
      const auto idlest = std::ranges::min_element(scraper.series, {}, [](const auto& entry) {
        return std::pair(!entry.second.parts.empty(), entry.second.active_ns);
      });
      if (!idlest->second.parts.empty()) {
        ++dropped_;
        return;
      }
      scraper.series.erase(idlest);
    }
    const Profile first = waiting.part->Decode();
    Series series{.target = {id, waiting.part->name, waiting.part->labels},
                  .type = first.types.at(0),
                  .period_type = first.period_type};
    found = scraper.series.emplace(id, std::move(series)).first;
  }
  found->second.parts.push_back(waiting);
  found->second.active_ns = waiting.since_ns;
  scraper.bytes += waiting.part->HeldBytes();
}

ScrapeQueues::Waiting ScrapeQueues::Pop(Scraper& scraper, Series& series) {
  Waiting oldest = std::move(series.parts.front());
  series.parts.pop_front();
  scraper.bytes -= oldest.part->HeldBytes();
  return oldest;
}

uint64_t ScrapeQueues::DropUntil(Scraper& scraper, int64_t until_ns) {
  uint64_t count = 0;
  for (auto& [id, series] : scraper.series) {
    for (; !series.parts.empty() && series.parts.front().since_ns <= until_ns; ++count) {
      Pop(scraper, series);
    }
  }
  return count;
}

// Whole windows go, so that what is left of a moment is right for all services.
void ScrapeQueues::Fit(Scraper& scraper) {
  while (scraper.bytes > max_bytes_ / scrapers_.size()) {
    int64_t oldest_ns = INT64_MAX;
    for (const auto& [id, series] : scraper.series) {
      if (!series.parts.empty()) oldest_ns = std::min(oldest_ns, series.parts.front().since_ns);
    }
    dropped_ += DropUntil(scraper, oldest_ns);
  }
}

void ScrapeQueues::Expire() {
  const int64_t limit_ns = clock_() - kKeepNs;
  for (auto& [name, scraper] : scrapers_) {
    expired_ += DropUntil(scraper, scraper.seen_ns <= limit_ns ? INT64_MAX : limit_ns);
    std::erase_if(scraper.series,
                  [&](const auto& entry) { return entry.second.active_ns <= limit_ns; });
  }
  std::erase_if(scrapers_, [&](const auto& entry) { return entry.second.seen_ns <= limit_ns; });
}

absl::StatusOr<ScrapeQueues::Scraper*> ScrapeQueues::Admit(const std::string& name) {
  if (!IsScraperName(name)) {
    return InvalidInput("add scraper=NAME, one word of up to 64 ASCII characters for each store");
  }
  if (!scrapers_.contains(name) && scrapers_.size() == kMaxScrapers) {
    return absl::ResourceExhaustedError(
        fmt::format("{} other scrapers have been here in the last {} minutes; stop one of them",
                    kMaxScrapers, kKeepNs / (60 * kSecond)));
  }
  was_scraped_ = true;
  Scraper& scraper = scrapers_[name];
  scraper.seen_ns = clock_();
  return &scraper;
}

absl::StatusOr<std::vector<ScrapeSeries>> ScrapeQueues::List(const std::string& scraper) {
  const std::lock_guard lock(mutex_);
  ASSIGN_OR_RETURN(const Scraper* known, Admit(scraper));
  std::vector<ScrapeSeries> all;
  all.reserve(known->series.size());
  for (const auto& [id, series] : known->series) all.push_back(series.target);
  return all;
}

absl::StatusOr<Profile> ScrapeQueues::Take(const std::string& scraper, const std::string& id) {
  std::vector<std::shared_ptr<const ProfilePart>> parts;
  {
    const std::lock_guard lock(mutex_);
    ASSIGN_OR_RETURN(Scraper* const known, Admit(scraper));
    const auto found = known->series.find(id);
    if (found == known->series.end()) {
      return absl::NotFoundError(
          "that series has had no samples lately; take the targets from /api/v1/scrape/targets");
    }
    Series& series = found->second;
    if (series.parts.empty()) {
      return Profile{.types = {series.type},
                     .period_type = series.period_type,
                     .start_unix_ns = UnixNs(),
                     .duration_ns = 1};
    }
    size_t bytes = 0;
    size_t samples = 0;
    while (!series.parts.empty()) {
      bytes += series.parts.front().part->plain_bytes;
      samples += series.parts.front().part->samples;
      const bool fits = bytes <= kMaxResponseBytes && samples <= ProfilePart::kMaxSamples;
      if (!fits && !parts.empty()) break;
      parts.push_back(Pop(*known, series).part);
    }
    fetched_ += parts.size();
  }
  return Join(parts);
}

MetricFamilies ScrapeQueues::Metrics() const {
  const std::lock_guard lock(mutex_);
  if (!was_scraped_) return {};
  MetricFamilies families = {
      Gauge("everflame_scrape_queue_bytes", "Compressed profiles that wait for a scraper.")};
  for (const auto& [name, scraper] : scrapers_) {
    AddSeries(families[0], {{"scraper", name}}, static_cast<double>(scraper.bytes));
  }
  AddCounts(families,
            Counter("everflame_scraped_profiles_total",
                    "Profiles of one series and window, by what became of them."),
            "outcome",
            std::map<std::string, uint64_t>{
                {"success", fetched_}, {"dropped", dropped_}, {"expired", expired_}});
  return families;
}

}  // namespace everflame
