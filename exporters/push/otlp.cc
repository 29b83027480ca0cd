#include <utility>

#include "exporters/push/otlp_fields.h"
#include "exporters/push/profile_parts.h"
#include "userspace/base/text.h"
#include "userspace/profile/codec/gzip.h"
#include "userspace/profile/codec/proto_wire.h"
#include "userspace/profile/importer.h"
#include "userspace/profile/names.h"

namespace everflame {
namespace {

// Entry 0 of each table stands for "unset".
uint64_t TableIndex(size_t id) { return id + 1; }

// The name that OpenTelemetry's conventions give a label.
std::string_view AttributeName(std::string_view label) {
  if (label == names::kServiceName) return "service.name";
  if (label == "instance") return "host.name";
  if (label == names::kNamespace) return "k8s.namespace.name";
  if (label == names::kPod) return "k8s.pod.name";
  if (label == names::kContainer) return "k8s.container.name";
  if (label == names::kNode) return "k8s.node.name";
  return label;
}

std::string StringValue(std::string_view text) {
  ProtoWriter value;
  value.Bytes(otlp::any_value::kString, text);
  return std::move(value.bytes());
}

// Receivers know CPU time only as a count of periods. Each sample passes its rounding error on to
// the next, so that the total stays right.
void CountPeriods(Profile& profile) {
  profile.types = {{"samples", "count"}};
  int64_t carried_ns = profile.period / 2;
  for (Profile::Sample& sample : profile.samples) {
    carried_ns += sample.values.front();
    sample.values.front() = carried_ns / profile.period;
    carried_ns %= profile.period;
  }
}

class OtlpWriter {
 public:
  void Add(const ProfilePart& part) {
    Profile profile = part.Decode();
    if (profile.types.empty()) return;
    if (profile.FindType(names::kCpu) && profile.period > 0) CountPeriods(profile);

    ProtoWriter resource_profiles;
    resource_profiles.Bytes(otlp::resource_profiles::kResource, EncodeOtlpResource(part.labels));
    ProtoWriter scope_profiles;
    row_.Bytes(otlp::scope::kName, "everflame");
    scope_profiles.Flush(otlp::scope_profiles::kScope, row_);
    scope_profiles.Bytes(otlp::scope_profiles::kProfiles, EncodeProfile(profile, part));
    resource_profiles.Flush(otlp::resource_profiles::kScopeProfiles, scope_profiles);
    request_.Flush(otlp::request::kResourceProfiles, resource_profiles);
  }

  std::string Finish() && {
    namespace table = otlp::dictionary;
    for (const auto field : {table::kMappings, table::kLocations, table::kFunctions, table::kLinks,
                             table::kAttributes, table::kStacks}) {
      dictionary_.Bytes(field, "");
    }
    WriteMappings();
    WriteCode();
    dictionary_.bytes() += attribute_rows_.bytes();
    for (const std::string& text : tables_.profile().strings) {
      dictionary_.Bytes(table::kStrings, text);
    }
    request_.Flush(otlp::request::kDictionary, dictionary_);
    return std::move(request_.bytes());
  }

 private:
  std::string EncodeProfile(const Profile& profile, const ProfilePart& part) {
    ProtoWriter out;
    out.Bytes(otlp::profile::kSampleType, EncodeType(profile.types.front()));
    ProfileImporter importer(profile, tables_);
    for (const Profile::Sample& sample : profile.samples) {
      if (sample.values.front() == 0) continue;
      row_.Number(otlp::sample::kStackIndex, TableIndex(importer.ImportStack(sample.stack)));
      for (const Profile::Label& label : profile.label_sets[sample.labels]) {
        item_.Varint(AddAttribute(profile.strings[label.key], profile.strings[label.text]));
      }
      row_.Flush(otlp::sample::kAttributeIndices, item_);
      item_.Varint(sample.values.front());
      row_.Flush(otlp::sample::kValues, item_);
      out.Flush(otlp::profile::kSamples, row_);
    }
    out.Fixed64(otlp::profile::kTimeUnixNano, profile.start_unix_ns);
    out.Number(otlp::profile::kDurationNano, profile.duration_ns);
    if (!profile.period_type.name.empty()) {
      out.Bytes(otlp::profile::kPeriodType, EncodeType(profile.period_type));
    }
    out.Number(otlp::profile::kPeriod, profile.period);
    out.Bytes(otlp::profile::kProfileId, std::string(part.id.begin(), part.id.end()));
    return std::move(out.bytes());
  }

  std::string EncodeType(const Profile::ValueType& type) {
    ProtoWriter out;
    out.Number(otlp::value_type::kType, tables_.AddString(type.name));
    out.Number(otlp::value_type::kUnit, tables_.AddString(type.unit));
    return std::move(out.bytes());
  }

  // Returns its index.
  uint64_t AddAttribute(std::string_view key, std::string value) {
    const auto [known, added] = attributes_.try_emplace({tables_.AddString(key), std::move(value)},
                                                        TableIndex(attributes_.size()));
    if (added) {
      ProtoWriter row;
      row.Number(otlp::key_value::kKey, known->first.first);
      row.Bytes(otlp::key_value::kValue, StringValue(known->first.second));
      attribute_rows_.Flush(otlp::dictionary::kAttributes, row);
    }
    return known->second;
  }

  void WriteMappings() {
    for (const Profile::Mapping& mapping : tables_.profile().mappings) {
      row_.Number(otlp::mapping::kMemoryStart, mapping.start);
      row_.Number(otlp::mapping::kMemoryLimit, mapping.limit);
      row_.Number(otlp::mapping::kFileOffset, mapping.file_offset);
      row_.Number(otlp::mapping::kFilename, mapping.path);
      if (mapping.build_id != 0) {
        item_.Varint(AddAttribute("process.executable.build_id.gnu",
                                  tables_.profile().strings[mapping.build_id]));
        row_.Flush(otlp::mapping::kAttributeIndices, item_);
      }
      dictionary_.Flush(otlp::dictionary::kMappings, row_);
    }
  }

  void WriteCode() {
    for (const Profile::Location& location : tables_.profile().locations) {
      if (location.mapping != Profile::kNoMapping) {
        row_.Number(otlp::location::kMappingIndex, TableIndex(location.mapping));
      }
      row_.Number(otlp::location::kAddress, location.address);
      for (const Profile::Line& line : location.lines) {
        item_.Number(otlp::line::kFunctionIndex, TableIndex(line.function));
        item_.Number(otlp::line::kLine, line.number);
        row_.Flush(otlp::location::kLines, item_);
      }
      dictionary_.Flush(otlp::dictionary::kLocations, row_);
    }
    for (const Profile::Function& function : tables_.profile().functions) {
      row_.Number(otlp::function::kName, function.name);
      row_.Number(otlp::function::kSystemName, function.system_name);
      row_.Number(otlp::function::kFilename, function.file);
      dictionary_.Flush(otlp::dictionary::kFunctions, row_);
    }
    for (const Profile::Stack& stack : tables_.profile().stacks) {
      for (const Profile::Id location : stack) item_.Varint(TableIndex(location));
      row_.Flush(otlp::stack::kLocationIndices, item_);
      dictionary_.Flush(otlp::dictionary::kStacks, row_);
    }
  }

  ProfileBuilder tables_{std::vector<Profile::ValueType>()};  // Shared by all the profiles.
  std::map<std::pair<Profile::StringId, std::string>, uint64_t> attributes_;
  ProtoWriter attribute_rows_;
  ProtoWriter request_;
  ProtoWriter dictionary_;
  ProtoWriter row_;
  ProtoWriter item_;  // A message or packed numbers in row_.
};

std::string WriteExportRequest(std::span<const ProfilePart> parts) {
  OtlpWriter writer;
  for (const ProfilePart& part : parts) writer.Add(part);
  return Gzip(std::move(writer).Finish());
}

std::optional<std::string> FindPartialSuccess(std::string_view reply) {
  bool malformed = false;
  bool rejected = false;
  std::string reason = "some profiles were rejected";
  ProtoField field;
  for (ProtoReader response(reply, malformed); response.Next(field);) {
    if (field.id != otlp::response::kPartialSuccess) continue;
    for (ProtoReader partial(field.bytes, malformed); partial.Next(field);) {
      if (field.id == otlp::partial_success::kRejectedProfiles) rejected = field.number > 0;
      if (field.id == otlp::partial_success::kErrorMessage) reason = field.bytes;
    }
  }
  return rejected && !malformed ? std::optional(reason) : std::nullopt;
}

}  // namespace

std::string EncodeOtlpResource(const StoreLabels& labels) {
  ProtoWriter resource;
  ProtoWriter attribute;
  for (const auto& [label, value] : labels) {
    attribute.Bytes(otlp::key_value::kKey, AttributeName(label));
    attribute.Bytes(otlp::key_value::kValue, StringValue(ToValidUtf8(value)));
    resource.Flush(otlp::resource::kAttributes, attribute);
  }
  return std::move(resource.bytes());
}

Protocol OtlpProtocol(StoreLabels labels) {
  // The receiver may be a Pyroscope, so its limits apply.
  return {.name = "otlp",
          .path = "/v1development/profiles",
          .headers = {{"Content-Type", "application/x-protobuf"}, {"Content-Encoding", "gzip"}},
          .max_request_bytes = size_t{1} << 20,
          .max_bytes_per_second = size_t{4} << 20,
          .max_age_ns = kSecond * 60 * 50,
          .encode = ProfileEncoder(std::move(labels), WriteExportRequest),
          .may_retry = [](int status) { return status == 429 || (status >= 502 && status <= 504); },
          .find_refusal = FindPartialSuccess};
}

}  // namespace everflame
