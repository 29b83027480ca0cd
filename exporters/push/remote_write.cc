#include <absl/container/flat_hash_set.h>
#include <snappy.h>

#include <algorithm>
#include <bit>

#include "exporters/prometheus/exposition.h"
#include "exporters/push/protocol.h"
#include "exporters/push/queue.pb.h"
#include "exporters/push/remote_write.pb.h"
#include "userspace/base/text.h"

namespace everflame {
namespace {

constexpr uint64_t kStaleMarker = 0x7ff0000000000002;

// Fills requests with encoded series.
class SeriesPacker {
 public:
  explicit SeriesPacker(size_t max_bytes) : max_bytes_(max_bytes) {}

  void Add(std::string series) {
    const size_t bytes = series.size() + kFramingBytes;
    if (bytes_ + bytes > max_bytes_) CloseRequest();
    bytes_ += bytes;
    request_.add_timeseries(std::move(series));
  }

  Payloads Finish() && {
    CloseRequest();
    return std::move(payloads_);
  }

 private:
  static constexpr size_t kFramingBytes = 4;  // A tag and a length, at most.

  void CloseRequest();

  size_t max_bytes_;
  remote_write::WriteRequest request_;
  size_t bytes_ = 0;
  Payloads payloads_;
};

class SeriesPayload final : public Payload {
 public:
  explicit SeriesPayload(const std::string& request) : plain_bytes_(request.size()) {
    snappy::Compress(request.data(), request.size(), &compressed_);
    compressed_.shrink_to_fit();
  }
  explicit SeriesPayload(const queue::Part& saved)
      : compressed_(saved.content()), plain_bytes_(saved.plain_bytes()) {}

  std::string Body() const override { return compressed_; }

  void Save(queue::Request& request) const override {
    queue::Part& saved = *request.add_parts();
    saved.set_content(compressed_);
    saved.set_plain_bytes(plain_bytes_);
  }

  Payloads Divide() const override {
    std::string plain;
    remote_write::WriteRequest request;
    if (!snappy::Uncompress(compressed_.data(), compressed_.size(), &plain) ||
        !request.ParseFromString(plain)) {
      return {};
    }
    SeriesPacker packer(plain_bytes_ / 2);
    for (std::string& series : *request.mutable_timeseries()) packer.Add(std::move(series));
    Payloads parts = std::move(packer).Finish();
    if (parts.size() == 1) parts.clear();
    return parts;
  }

  size_t held_bytes() const override { return compressed_.size(); }
  size_t plain_bytes() const override { return plain_bytes_; }

 private:
  std::string compressed_;
  size_t plain_bytes_;
};

void SeriesPacker::CloseRequest() {
  if (std::exchange(bytes_, 0) == 0) return;
  payloads_.push_back(std::make_unique<SeriesPayload>(request_.SerializeAsString()));
  request_.Clear();
}

class RemoteWriteEncoder {
 public:
  RemoteWriteEncoder(StoreLabels labels, std::function<std::string()> metrics_page)
      : labels_(std::move(labels)), metrics_page_(std::move(metrics_page)) {
    labels_.emplace("job", "everflame");
    for (auto& [name, value] : labels_) value = ToValidUtf8(value);
  }

  Payloads operator()(const Profile& /*window*/, size_t max_bytes) {
    // If the clock is set back, one sample out of order would get its whole request refused.
    unix_ms_ = std::max(UnixNs() / kMillisecond, unix_ms_ + 1);
    SeriesPacker packer(max_bytes);
    absl::flat_hash_set<std::string> ended = std::exchange(live_, {});
    const auto add = [&](const ExposedSeries& series) {
      std::string labels = EncodeLabels(series);
      packer.Add(labels + EncodeSample(std::bit_cast<uint64_t>(series.value)));
      ended.erase(labels);
      live_.insert(std::move(labels));
    };
    ForEachSeries(metrics_page_(), add);
    add({.name = "up", .value = 1});  // As a scrape would.
    for (const std::string& labels : ended) packer.Add(labels + EncodeSample(kStaleMarker));
    return std::move(packer).Finish();
  }

 private:
  // Sorted, unique and not empty, as the specification demands. A series' own label wins.
  std::string EncodeLabels(const ExposedSeries& series) {
    std::map<std::string_view, std::string_view> labels(series.labels.begin(), series.labels.end());
    labels.emplace("__name__", series.name);
    labels.insert(labels_.begin(), labels_.end());
    series_.Clear();
    for (const auto& [name, value] : labels) {
      if (value.empty()) continue;
      remote_write::Label& label = *series_.add_labels();
      label.set_name(name.data(), name.size());
      label.set_value(value.data(), value.size());
    }
    return series_.SerializeAsString();
  }

  // To follow encoded labels: joining messages joins their fields.
  std::string EncodeSample(uint64_t value_bits) {
    series_.Clear();
    remote_write::Sample& sample = *series_.add_samples();
    sample.set_value_bits(value_bits);
    sample.set_timestamp(unix_ms_);
    return series_.SerializeAsString();
  }

  StoreLabels labels_;
  std::function<std::string()> metrics_page_;
  absl::flat_hash_set<std::string> live_;  // The encoded labels of the series last sent.
  int64_t unix_ms_ = 0;
  remote_write::TimeSeries series_;  // Only kept to save allocations.
};

}  // namespace

Protocol RemoteWriteProtocol(StoreLabels labels, std::function<std::string()> metrics_page) {
  return {.name = "remote_write",
          .path = "/api/v1/write",
          .path_is_default = true,
          .headers = {{"Content-Type", "application/x-protobuf"},
                      {"Content-Encoding", "snappy"},
                      {"X-Prometheus-Remote-Write-Version", "0.1.0"}},
          .max_request_bytes = size_t{2} << 20,
          // Prometheus responds with 500 to some requests that it will never take, and all later
          // samples have to wait behind them.
          .max_age_ns = kSecond * 60 * 10,
          .is_cumulative = true,
          .encode = RemoteWriteEncoder(std::move(labels), std::move(metrics_page)),
          .restore = [](const queue::Request& request) {
            return std::make_unique<SeriesPayload>(request.parts(0));
          }};
}

}  // namespace everflame
