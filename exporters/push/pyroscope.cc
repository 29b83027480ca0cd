#include "exporters/push/profile_parts.h"
#include "exporters/push/pyroscope.pb.h"
#include "userspace/profile/names.h"

namespace everflame {
namespace {

std::string WritePushRequest(std::span<const ProfilePart> parts) {
  pyroscope::PushRequest request;
  for (const ProfilePart& part : parts) {
    StoreLabels labels = part.labels;
    labels["__name__"] = part.name;
    labels["__delta__"] = "false";  // Or sums and levels may be read as running totals.
    labels.emplace(names::kServiceName, "unknown_service");
    pyroscope::RawProfileSeries& series = *request.add_series();
    for (const auto& [name, value] : labels) {
      pyroscope::LabelPair& label = *series.add_labels();
      label.set_name(name);
      label.set_value(value);
    }
    pyroscope::RawSample& sample = *series.add_samples();
    sample.set_raw_profile(part.gzipped_pprof);
    sample.set_id(part.IdText());
  }
  return request.SerializeAsString();
}

}  // namespace

Protocol PyroscopeProtocol(StoreLabels labels) {
  // By default a tenant may send 4 MiB a second, in bursts of 2 MiB, up to an hour late. It
  // takes half a second over a request, so many have to be under way at once.
  return WithProfileParts(
      {.name = "pyroscope",
       .path = "/push.v1.PusherService/Push",
       .headers = {{"Content-Type", "application/proto"}, {"Connect-Protocol-Version", "1"}},
       .max_request_bytes = size_t{1} << 20,
       .max_bytes_per_second = size_t{4} << 20,
       .max_age_ns = kSecond * 60 * 50,
       .wants_steps = true,
       .is_pyroscope = true},
      std::move(labels), {.write = WritePushRequest, .max_parts = kMaxSeriesAtOnce});
}

}  // namespace everflame
