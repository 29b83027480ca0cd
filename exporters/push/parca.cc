#include <absl/strings/escaping.h>

#include <nlohmann/json.hpp>

#include "exporters/push/profile_parts.h"

namespace everflame {
namespace {

// Parca's JSON gateway needs no more than HTTP/1.1, unlike its gRPC service.
std::string WriteRawRequest(std::span<const ProfilePart> parts) {
  nlohmann::json request;
  for (const ProfilePart& part : parts) {
    StoreLabels labels = part.labels;
    labels["__name__"] = part.name;
    nlohmann::json series;
    for (const auto& [name, value] : labels) {
      series["labels"]["labels"].push_back({{"name", name}, {"value", value}});
    }
    series["samples"][0]["rawProfile"] = absl::Base64Escape(part.gzipped_pprof);
    request["series"].push_back(std::move(series));
  }
  return request.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace

Protocol ParcaProtocol(StoreLabels labels) {
  return {.name = "parca",
          .path = "/api/profiles/writeraw",
          .headers = {{"Content-Type", "application/json"}},
          .max_request_bytes = size_t{8} << 20,
          .max_age_ns = kSecond * 60 * 50,
          .encode = ProfileEncoder(std::move(labels), WriteRawRequest)};
}

}  // namespace everflame
