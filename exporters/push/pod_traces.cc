#include "exporters/push/pod_traces.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/str_join.h>

#include <span>

#include "exporters/push/otlp.h"
#include "exporters/push/queue.pb.h"
#include "exporters/push/stable_hash.h"
#include "userspace/profile/names.h"

namespace everflame {
namespace {

std::string EightStableBytes(std::string_view text) {
  return absl::HexStringToBytes(fmt::format("{:016x}", StableHash(text) | 1));  // Zero is no ID.
}

// The pod's UID, so that people can look the trace up.
std::string TraceIdOf(const PodStart& start) {
  std::string digits = start.uid;
  std::erase(digits, '-');
  if (digits.size() == 32 && std::ranges::all_of(digits, absl::ascii_isxdigit)) {
    return absl::HexStringToBytes(digits);
  }
  return EightStableBytes(start.uid) + EightStableBytes(start.uid + "/");
}

otlp::Span SpanOf(const PodStart& start, const PodPhase& phase, bool is_root) {
  otlp::Span span;
  span.set_trace_id(TraceIdOf(start));
  const std::string root_id = EightStableBytes(start.uid);
  span.set_span_id(is_root ? root_id
                           : EightStableBytes(fmt::format("{}/{}", start.uid, phase.name)));
  if (!is_root) span.set_parent_span_id(root_id);
  span.set_name(std::string(phase.name));
  span.set_kind(otlp::Span::SPAN_KIND_INTERNAL);
  span.set_start_time_unix_nano(phase.start_unix_ns);
  span.set_end_time_unix_nano(phase.start_unix_ns + phase.duration_ns);
  return span;
}

std::string EncodeTrace(const PodStart& start, StoreLabels labels) {
  labels[std::string(names::kServiceName)] = labels[std::string(names::kWorkload)] = start.workload;
  labels[std::string(names::kNamespace)] = start.namespace_name;
  labels[std::string(names::kPod)] = start.name;
  labels["k8s.pod.uid"] = start.uid;

  otlp::ExportTraceServiceRequest request;
  otlp::ResourceSpans& resource = *request.add_resource_spans();
  *resource.mutable_resource() = OtlpResource(labels);
  otlp::ScopeSpans& scope = *resource.add_scope_spans();
  scope.mutable_scope()->set_name(kOtlpScopeName);
  const int64_t created_ns = start.steps[kCreated];
  const PodPhase whole = {"pod start", created_ns, std::ranges::max(start.steps) - created_ns};
  *scope.add_spans() = SpanOf(start, whole, /*is_root=*/true);
  for (const PodPhase& phase : start.Phases()) {
    *scope.add_spans() = SpanOf(start, phase, /*is_root=*/false);
  }
  return request.SerializeAsString();
}

// Each trace is a whole request, and joining messages joins their lists.
class TracesPayload final : public Payload {
 public:
  explicit TracesPayload(std::span<const std::string> traces)
      : traces_(traces.begin(), traces.end()) {
    for (const std::string& trace : traces_) bytes_ += trace.size();
  }

  std::string Body() const override { return absl::StrJoin(traces_, ""); }
  void Save(queue::Request& request) const override {
    for (const std::string& trace : traces_) request.add_parts()->set_content(trace);
  }
  size_t held_bytes() const override { return bytes_; }
  size_t plain_bytes() const override { return bytes_; }
  Payloads Divide() const override {
    Payloads halves;
    if (traces_.size() < 2) return halves;
    const std::span<const std::string> all = traces_;
    halves.push_back(std::make_unique<TracesPayload>(all.first(all.size() / 2)));
    halves.push_back(std::make_unique<TracesPayload>(all.subspan(all.size() / 2)));
    return halves;
  }

 private:
  std::vector<std::string> traces_;
  size_t bytes_ = 0;
};

}  // namespace

bool PodStartQueue::Push(const PodStart& start) {
  const std::lock_guard lock(mutex_);
  if (starts_.size() >= kMaxStarts) return false;
  starts_.push_back(start);
  return true;
}

std::vector<PodStart> PodStartQueue::TakeAll() {
  const std::lock_guard lock(mutex_);
  return std::exchange(starts_, {});
}

Protocol PodTracesProtocol(StoreLabels labels, std::shared_ptr<PodStartQueue> queue) {
  Protocol protocol = OtlpProtocol({});  // For its limits, and its reading of responses.
  protocol.name = "otlp_traces";
  protocol.path = "/v1/traces";
  protocol.headers = {{"Content-Type", "application/x-protobuf"}};
  protocol.grpc_path = "/opentelemetry.proto.collector.trace.v1.TraceService/Export";
  protocol.is_gzipped = false;
  protocol.is_cumulative = true;
  protocol.pyroscope_says.clear();
  protocol.restore = [](const queue::Request& request) {
    std::vector<std::string> traces;
    for (const queue::Part& part : request.parts()) traces.push_back(part.content());
    return std::make_unique<TracesPayload>(traces);
  };
  protocol.encode = [labels = std::move(labels), queue = std::move(queue)](const Profile&,
                                                                           size_t max_bytes) {
    Payloads payloads;
    std::vector<std::string> traces;
    size_t bytes = 0;
    for (const PodStart& start : queue->TakeAll()) {
      std::string trace = EncodeTrace(start, labels);
      if (!traces.empty() && bytes + trace.size() > max_bytes) {
        payloads.push_back(std::make_unique<TracesPayload>(std::exchange(traces, {})));
        bytes = 0;
      }
      bytes += trace.size();
      traces.push_back(std::move(trace));
    }
    if (!traces.empty()) payloads.push_back(std::make_unique<TracesPayload>(traces));
    return payloads;
  };
  return protocol;
}

std::string OtlpBaseUrl(std::string url) {
  const std::string profiles = OtlpProtocol({}).path;
  if (const size_t at = url.find(profiles); at != std::string::npos) url.erase(at, profiles.size());
  return url;
}

}  // namespace everflame
