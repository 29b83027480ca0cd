#include "userspace/metadata/kubernetes/pod_requests.h"

#include "userspace/base/text.h"
#include "userspace/metadata/kubernetes/json_splitter.h"
#include "userspace/metadata/kubernetes/pod_directory.h"
#include "userspace/net/url.h"

namespace everflame {
namespace {

constexpr int64_t kListTimeoutNs = 120 * kSecond;
constexpr int kMaxPages = 256;
constexpr uint32_t kLongestRetryAfterSeconds = 300;

absl::Status StatusOfResponse(const ClientResponse& response) {
  switch (response.status) {
    case 200:
      return absl::OkStatus();
    case 401:
      return absl::PermissionDeniedError("HTTP 401: the credentials were refused");
    case 403:
      return absl::PermissionDeniedError(
          "the account needs a ClusterRole with list and watch on pods; " + response.Describe());
    case 410:
      return absl::OutOfRangeError(response.Describe());
    default:
      return absl::UnavailableError(response.Describe());
  }
}

}  // namespace

PodRequests::PodRequests(Options options, std::function<bool()> cancelled,
                         std::function<void(const char*)> on_discard)
    : options_(std::move(options)),
      cancelled_(std::move(cancelled)),
      on_discard_(std::move(on_discard)) {}

absl::Status PodRequests::Stream(const std::string& query, int64_t timeout_ns,
                                 const std::function<absl::Status(std::string_view)>& on_bytes) {
  retry_after_ns_ = 0;
  const absl::StatusOr<ApiAccess> access = options_.read_access();
  if (!access.ok()) return absl::UnavailableError(access.status().message());
  absl::Status outcome;
  int64_t deadline_ns = MonotonicNs() + options_.response_timeout_ns;
  ClientRequest request{
      .url = fmt::format("{}/api/v1/pods?fieldSelector=spec.nodeName%3D{}&{}", access->server,
                         EscapeForQuery(options_.schema.node_name), query),
      .headers = {{"Accept", "application/json"}},
      .timeout_ns = timeout_ns,
      .tls = access->tls};
  if (!access->token.empty()) {
    request.headers.emplace_back("Authorization", "Bearer " + access->token);
  }
  request.stream = [&](std::string_view bytes) {
    if (outcome.ok()) outcome = on_bytes(bytes);
    deadline_ns = MonotonicNs() + options_.silence_timeout_ns;
  };
  request.cancelled = [&] {
    if (MonotonicNs() > deadline_ns) outcome.Update(absl::DeadlineExceededError("no answer"));
    return !outcome.ok() || cancelled_();
  };
  if (!http_) http_ = std::make_unique<HttpClient>();
  const absl::StatusOr<ClientResponse> response = http_->Send(request);
  outcome.Update(response.ok() ? StatusOfResponse(*response) : response.status());
  if (response.ok() && !outcome.ok()) {
    // The API server gives seconds, never a date.
    const uint32_t seconds = ParseInteger<uint32_t>(response->Header("retry-after")).value_or(0);
    retry_after_ns_ = std::min(seconds, kLongestRetryAfterSeconds) * kSecond;
  }
  if (!outcome.ok()) http_.reset();  // Its connection may lead to a server that hangs.
  return outcome;
}

// Version 0 is served from the API server's cache, which has an index by node. Without it, each
// agent could make etcd read every pod of the cluster. If the cache lags, the watch catches up.
absl::StatusOr<PodRequests::Listing> PodRequests::List() {
  Listing listing;
  const auto add = [&](std::string_view json) {
    std::optional<Pod> pod = ParsePod(json, options_.schema);
    if (!pod) return on_discard_(json.empty() ? "too_large" : "malformed");
    if (listing.pods.size() < PodDirectory::kMaxPods)
      return listing.pods.push_back(*std::move(pod));
    on_discard_("too_many");
    if (pod->has_ended) return;
    const auto ended = std::ranges::find_if(listing.pods, &Pod::has_ended);
    if (ended != listing.pods.end()) *ended = *std::move(pod);
  };
  std::string query = "resourceVersion=0";
  for (int page = 0; page < kMaxPages; ++page) {
    JsonSplitter splitter(2, add);
    RETURN_IF_ERROR(Stream("limit=500&" + query, kListTimeoutNs, [&](std::string_view bytes) {
      splitter.Feed(bytes);
      return absl::OkStatus();
    }));
    const ListEnd end = ParseListEnd(splitter.rest());
    if (end.resource_version.empty()) break;
    listing.resource_version = end.resource_version;
    if (end.next_page.empty()) return listing;
    query = "continue=" + EscapeForQuery(end.next_page);
  }
  return absl::UnavailableError("the answer is not a whole list of pods");
}

absl::Status PodRequests::Watch(const std::string& resource_version, int seconds,
                                const std::function<void()>& on_open,
                                const std::function<void(const PodEvent&)>& on_event) {
  absl::Status outcome;
  JsonSplitter splitter(0, [&](std::string_view json) {
    const absl::StatusOr<PodEvent> event = ParsePodEvent(json, options_.schema);
    if (absl::IsInvalidArgument(event.status())) {
      return on_discard_(json.empty() ? "too_large" : "malformed");
    }
    outcome.Update(event.status());
    if (!outcome.ok()) return;
    if (event->kind != PodEvent::Kind::kExpired) return on_event(*event);
    outcome = absl::OutOfRangeError("the watch's version has expired");
  });
  return Stream(fmt::format("watch=1&allowWatchBookmarks=true&timeoutSeconds={}&resourceVersion={}",
                            seconds, resource_version),
                seconds * kSecond + options_.response_timeout_ns, [&](std::string_view bytes) {
                  if (bytes.empty()) on_open();
                  splitter.Feed(bytes);
                  return outcome;
                });
}

}  // namespace everflame
