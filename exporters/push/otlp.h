#pragma once

#include "exporters/push/otlp.pb.h"
#include "exporters/push/protocol.h"

// What OTLP's profiles and traces share.
namespace everflame {

constexpr const char* kOtlpScopeName = "everflame";

// Has the labels under the names of OpenTelemetry's conventions.
otlp::Resource OtlpResource(const StoreLabels& labels);

}  // namespace everflame
