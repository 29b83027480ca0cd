#pragma once

#include <gmock/gmock.h>

#include "exporters/push/otlp.pb.h"
#include "exporters/push/parca.pb.h"
#include "exporters/push/protocol.h"
#include "exporters/push/pyroscope.pb.h"
#include "userspace/profile/builder.h"
#include "userspace/profile/codec/gzip.h"
#include "userspace/profile/codec/pprof.h"

// Reads back what a window is pushed as. It shares the exporters' .proto files, so it checks what
// is sent, and tests/stores checks the wire format.
namespace everflame {

struct PushedProfile {
  StoreLabels labels;  // The series', or in OTLP the resource's.
  Profile profile;     // From OTLP, each location has only its first function's name.
};
using PushedProfiles = std::vector<PushedProfile>;

template <typename Labels>
PushedProfile ReadPushedPprof(const Labels& labels, const std::string& gzipped) {
  PushedProfile pushed{.profile = DecodePprof(Gunzip(gzipped, 1 << 30).value()).value()};
  for (const auto& label : labels) pushed.labels[label.name()] = label.value();
  return pushed;
}

inline void ReadPyroscopeRequest(const std::string& body, PushedProfiles& all) {
  pyroscope::PushRequest request;
  ASSERT_TRUE(request.ParseFromString(body));
  for (const auto& series : request.series()) {
    all.push_back(ReadPushedPprof(series.labels(), series.samples(0).raw_profile()));
  }
}

inline void ReadParcaRequest(const std::string& body, PushedProfiles& all) {
  parca::WriteRawRequest request;
  ASSERT_TRUE(request.ParseFromString(body));
  for (const auto& series : request.series()) {
    all.push_back(ReadPushedPprof(series.labels().labels(), series.samples(0).raw_profile()));
  }
}

inline Profile ReadOtlpProfile(const otlp::Profile& sent, const otlp::ProfilesDictionary& tables) {
  const auto type = [&](const otlp::ValueType& indices) {
    return Profile::ValueType{tables.string_table(indices.type_strindex()),
                              tables.string_table(indices.unit_strindex())};
  };
  ProfileBuilder builder({type(sent.sample_type())});
  for (const otlp::Sample& sample : sent.samples()) {
    Profile::Stack stack;
    for (const int location : tables.stack_table(sample.stack_index()).location_indices()) {
      const int function = tables.location_table(location).lines(0).function_index();
      const int name = tables.function_table(function).name_strindex();
      stack.push_back(builder.AddNamedLocation(tables.string_table(name)));
    }
    Profile::LabelSet labels;
    for (const int index : sample.attribute_indices()) {
      const otlp::KeyValueAndUnit& attribute = tables.attribute_table(index);
      labels.push_back({builder.AddString(tables.string_table(attribute.key_strindex())),
                        builder.AddString(attribute.value().string_value())});
    }
    builder.AddSample(builder.AddStack(stack), builder.AddLabels(labels),
                      {&sample.values().at(0), 1});
  }
  Profile profile = std::move(builder).Build();
  profile.period_type = type(sent.period_type());
  profile.period = sent.period();
  profile.start_unix_ns = static_cast<int64_t>(sent.time_unix_nano());
  profile.duration_ns = static_cast<int64_t>(sent.duration_nano());
  return profile;
}

inline void ReadOtlpRequest(const std::string& body, PushedProfiles& all) {
  otlp::ExportProfilesServiceRequest request;
  ASSERT_TRUE(request.ParseFromString(Gunzip(body, 1 << 30).value()));
  for (const otlp::ResourceProfiles& resource : request.resource_profiles()) {
    all.push_back(
        {.profile = ReadOtlpProfile(resource.scope_profiles(0).profiles(0), request.dictionary())});
    for (const otlp::KeyValue& attribute : resource.resource().attributes()) {
      all.back().labels[attribute.key()] = attribute.value().string_value();
    }
  }
}

inline PushedProfiles ReadPayloads(const Protocol& protocol, const Payloads& payloads) {
  const auto read = std::map{std::pair{std::string("pyroscope"), &ReadPyroscopeRequest},
                             {"parca", &ReadParcaRequest},
                             {"otlp", &ReadOtlpRequest}}
                        .at(protocol.name);
  PushedProfiles all;
  for (const auto& payload : payloads) read(payload->Body(), all);
  return all;
}

// One for each series and sample type, unless it had to be split.
inline PushedProfiles Pushed(const Protocol& protocol, const Profile& window) {
  return ReadPayloads(protocol, protocol.encode(window, protocol.max_request_bytes));
}

}  // namespace everflame
