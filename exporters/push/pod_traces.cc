#include "exporters/push/pod_traces.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/str_join.h>

#include <span>

#include "exporters/push/otlp_fields.h"
#include "userspace/profile/codec/proto_wire.h"
#include "userspace/profile/names.h"

namespace everflame {
namespace {

// FNV-1a. Unlike Abseil's hashes, it is the same in every run.
std::string EightStableBytes(std::string_view text) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const unsigned char letter : text) hash = (hash ^ letter) * 0x100000001b3;
  return absl::HexStringToBytes(fmt::format("{:016x}", hash | 1));  // All zeros is no ID.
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

std::string EncodeSpan(const PodStart& start, const PodPhase& phase, bool is_root) {
  ProtoWriter span;
  span.Bytes(otlp::span::kTraceId, TraceIdOf(start));
  const std::string root_id = EightStableBytes(start.uid);
  span.Bytes(otlp::span::kSpanId,
             is_root ? root_id : EightStableBytes(fmt::format("{}/{}", start.uid, phase.name)));
  if (!is_root) span.Bytes(otlp::span::kParentSpanId, root_id);
  span.Bytes(otlp::span::kName, phase.name);
  span.Number(otlp::span::kKind, otlp::span_kind::kInternal);
  span.Fixed64(otlp::span::kStartTimeUnixNano, phase.start_unix_ns);
  span.Fixed64(otlp::span::kEndTimeUnixNano, phase.start_unix_ns + phase.duration_ns);
  return std::move(span.bytes());
}

std::string EncodeResourceSpans(const PodStart& start, StoreLabels labels) {
  labels[std::string(names::kServiceName)] = labels[std::string(names::kWorkload)] = start.workload;
  labels[std::string(names::kNamespace)] = start.namespace_name;
  labels[std::string(names::kPod)] = start.name;
  labels["k8s.pod.uid"] = start.uid;

  ProtoWriter scope;
  scope.Bytes(otlp::scope::kName, "everflame");
  ProtoWriter spans;
  spans.Flush(otlp::scope_spans::kScope, scope);
  const int64_t created_ns = start.steps[kCreated];
  const PodPhase whole = {"pod start", created_ns, std::ranges::max(start.steps) - created_ns};
  spans.Bytes(otlp::scope_spans::kSpans, EncodeSpan(start, whole, /*is_root=*/true));
  for (const PodPhase& phase : start.Phases()) {
    spans.Bytes(otlp::scope_spans::kSpans, EncodeSpan(start, phase, /*is_root=*/false));
  }
  ProtoWriter resource_spans;
  resource_spans.Bytes(otlp::resource_spans::kResource, EncodeOtlpResource(labels));
  resource_spans.Flush(otlp::resource_spans::kScopeSpans, spans);
  ProtoWriter request;
  request.Flush(otlp::trace_request::kResourceSpans, resource_spans);
  return std::move(request.bytes());
}

// Each trace is a whole request, and joining messages joins their lists.
class TracesPayload final : public Payload {
 public:
  explicit TracesPayload(std::span<const std::string> traces)
      : traces_(traces.begin(), traces.end()) {
    for (const std::string& trace : traces_) bytes_ += trace.size();
  }

  std::string Body() const override { return absl::StrJoin(traces_, ""); }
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
  Protocol protocol = OtlpProtocol({});  // For its limits, and its reading of answers.
  protocol.name = "otlp_traces";
  protocol.path = "/v1/traces";
  protocol.headers = {{"Content-Type", "application/x-protobuf"}};
  protocol.is_cumulative = true;
  protocol.encode = [labels = std::move(labels), queue = std::move(queue)](const Profile&,
                                                                           size_t max_bytes) {
    Payloads payloads;
    std::vector<std::string> traces;
    size_t bytes = 0;
    for (const PodStart& start : queue->TakeAll()) {
      std::string trace = EncodeResourceSpans(start, labels);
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
