#include <google/protobuf/util/json_util.h>

#include "exporters/push/parca.pb.h"
#include "exporters/push/profile_parts.h"

namespace everflame {
namespace {

std::string WriteRawRequest(std::span<const ProfilePart> parts) {
  parca::WriteRawRequest request;
  for (const ProfilePart& part : parts) {
    StoreLabels labels = part.labels;
    labels["__name__"] = part.name;
    parca::RawProfileSeries& series = *request.add_series();
    for (const auto& [name, value] : labels) {
      parca::Label& label = *series.mutable_labels()->add_labels();
      label.set_name(name);
      label.set_value(value);
    }
    series.add_samples()->set_raw_profile(part.gzipped_pprof);
  }
  return request.SerializeAsString();
}

std::string ForJsonGateway(const std::string& body) {
  parca::WriteRawRequest request;
  request.ParseFromString(body);
  std::string json;
  // It fails only for types that this message does not have, such as Any.
  (void)google::protobuf::util::MessageToJsonString(request, &json);
  return json;
}

}  // namespace

Protocol ParcaProtocol(StoreLabels labels) {
  return WithProfileParts({.name = "parca",
                           .path = "/api/profiles/writeraw",
                           .headers = {{"Content-Type", "application/json"}},
                           .grpc_path = "/parca.profilestore.v1alpha1.ProfileStoreService/WriteRaw",
                           .to_plain_http = ForJsonGateway,
                           .max_request_bytes = size_t{8} << 20,
                           .max_age_ns = kSecond * 60 * 50},
                          std::move(labels),
                          {.write = WriteRawRequest, .dialect = Dialect::kParca});
}

}  // namespace everflame
