#include "exporters/push/otlp.h"

#include <absl/functional/function_ref.h>

#include <utility>

#include "exporters/push/profile_parts.h"
#include "userspace/base/text.h"
#include "userspace/profile/codec/gzip.h"
#include "userspace/profile/importer.h"
#include "userspace/profile/names.h"
#include "userspace/profile/schema.h"

namespace everflame {
namespace {

// Entry 0 of each table stands for "unset".
int32_t TableIndex(size_t id) { return static_cast<int32_t>(id + 1); }
// Parca 0.28 takes the function before the one that a line names, and so shows a wrong name for
// every frame. Each function therefore has two rows, of which lines name the second.
int32_t FunctionIndex(size_t id) { return TableIndex(2 * id + 1); }
// The table of strings is a Profile's own, which starts with the empty one.
int32_t StringIndex(Profile::StringId id) { return static_cast<int32_t>(id); }

// The name that OpenTelemetry's conventions give a label.
std::string_view AttributeName(std::string_view label) {
  if (label == "instance") return "host.name";  // Only pushing sets it.
  const std::string_view name = schema::DescribeLabel(label).otel_name;
  return name.empty() ? label : name;
}

// Receivers know CPU time only as a count of periods. The period is fitted to the total, and each
// sample passes its rounding error on to the next, so that even a small total stays right.
void CountPeriods(Profile& profile) {
  int64_t total_ns = 0;
  for (const Profile::Sample& sample : profile.samples) total_ns += sample.values.front();
  const int64_t periods = std::max<int64_t>((total_ns + profile.period / 2) / profile.period, 1);
  profile.period = std::max<int64_t>(total_ns / periods, 1);
  profile.types = {{"samples", "count"}};
  int64_t carried_ns = profile.period / 2;
  for (Profile::Sample& sample : profile.samples) {
    carried_ns += sample.values.front();
    sample.values.front() = carried_ns / profile.period;
    carried_ns %= profile.period;
  }
}

// Pyroscope knows two types by their form, and names any other after its period's type.
void AdaptToReceivers(Profile& profile, const std::string& series) {
  if (profile.FindType(names::kCpu) && profile.period > 0) return CountPeriods(profile);
  if (profile.FindType("off_cpu")) return;
  profile.period_type = {series, profile.types.front().unit};
  profile.period = 1;
}

// Joining encoded messages joins their fields, so only one profile at a time, and then the
// dictionary, has to exist as objects.
class OtlpWriter {
 public:
  void Add(const ProfilePart& part) {
    Profile profile = part.Decode();
    if (profile.types.empty()) return;
    AdaptToReceivers(profile, part.name);
    Append([&](otlp::ExportProfilesServiceRequest& request) {
      otlp::ResourceProfiles& resource = *request.add_resource_profiles();
      *resource.mutable_resource() = OtlpResource(part.labels);
      otlp::ScopeProfiles& scope = *resource.add_scope_profiles();
      scope.mutable_scope()->set_name(kOtlpScopeName);
      otlp::Profile& out = *scope.add_profiles();
      out.set_profile_id(part.id.data(), part.id.size());
      WriteProfile(profile, out);
    });
  }

  std::string Finish() && {
    Append([&](otlp::ExportProfilesServiceRequest& request) {
      otlp::ProfilesDictionary& dictionary = *request.mutable_dictionary();
      dictionary.add_link_table();
      WriteMappings(dictionary);
      WriteCode(dictionary);
      WriteAttributes(dictionary);
      for (const std::string& text : tables_.profile().strings) dictionary.add_string_table(text);
    });
    return std::move(body_);
  }

 private:
  void Append(absl::FunctionRef<void(otlp::ExportProfilesServiceRequest&)> fill) {
    google::protobuf::Arena arena;
    auto& request =
        *google::protobuf::Arena::CreateMessage<otlp::ExportProfilesServiceRequest>(&arena);
    fill(request);
    request.AppendToString(&body_);
  }

  void WriteProfile(const Profile& profile, otlp::Profile& out) {
    WriteType(profile.types.front(), *out.mutable_sample_type());
    ProfileImporter importer(profile, tables_);
    for (const Profile::Sample& sample : profile.samples) {
      if (sample.values.front() == 0) continue;
      otlp::Sample& row = *out.add_samples();
      row.set_stack_index(TableIndex(importer.ImportStack(sample.stack)));
      for (const Profile::Label& label : profile.label_sets[sample.labels]) {
        row.add_attribute_indices(
            AddAttribute(profile.strings[label.key], profile.strings[label.text]));
      }
      row.add_values(sample.values.front());
    }
    out.set_time_unix_nano(profile.start_unix_ns);
    out.set_duration_nano(profile.duration_ns);
    WriteType(profile.period_type, *out.mutable_period_type());  // Parca needs even an empty one.
    out.set_period(profile.period);
  }

  void WriteType(const Profile::ValueType& type, otlp::ValueType& out) {
    out.set_type_strindex(StringIndex(tables_.AddString(type.name)));
    out.set_unit_strindex(StringIndex(tables_.AddString(type.unit)));
  }

  // Returns its index.
  int32_t AddAttribute(std::string_view key, std::string value) {
    return attributes_
        .try_emplace({tables_.AddString(key), std::move(value)}, TableIndex(attributes_.size()))
        .first->second;
  }

  void WriteAttributes(otlp::ProfilesDictionary& dictionary) const {
    for (size_t i = 0; i <= attributes_.size(); ++i) dictionary.add_attribute_table();
    for (const auto& [attribute, index] : attributes_) {
      otlp::KeyValueAndUnit& row = *dictionary.mutable_attribute_table(index);
      row.set_key_strindex(StringIndex(attribute.first));
      row.mutable_value()->set_string_value(attribute.second);
    }
  }

  void WriteMappings(otlp::ProfilesDictionary& dictionary) {
    dictionary.add_mapping_table();
    for (const Profile::Mapping& mapping : tables_.profile().mappings) {
      otlp::Mapping& row = *dictionary.add_mapping_table();
      row.set_memory_start(mapping.start);
      row.set_memory_limit(mapping.limit);
      row.set_file_offset(mapping.file_offset);
      row.set_filename_strindex(StringIndex(mapping.path));
      if (mapping.build_id == 0) continue;
      row.add_attribute_indices(AddAttribute("process.executable.build_id.gnu",
                                             tables_.profile().strings[mapping.build_id]));
    }
  }

  void WriteCode(otlp::ProfilesDictionary& dictionary) const {
    dictionary.add_location_table();
    for (const Profile::Location& location : tables_.profile().locations) {
      otlp::Location& row = *dictionary.add_location_table();
      if (location.mapping != Profile::kNoMapping) {
        row.set_mapping_index(TableIndex(location.mapping));
      }
      row.set_address(location.address);
      for (const Profile::Line& line : location.lines) {
        otlp::Line& item = *row.add_lines();
        item.set_function_index(FunctionIndex(line.function));
        item.set_line(line.number);
      }
    }
    dictionary.add_function_table();
    for (const Profile::Function& function : tables_.profile().functions) {
      otlp::Function& row = *dictionary.add_function_table();
      row.set_name_strindex(StringIndex(function.name));
      row.set_system_name_strindex(StringIndex(function.system_name));
      row.set_filename_strindex(StringIndex(function.file));
      *dictionary.add_function_table() = row;
    }
    dictionary.add_stack_table();
    for (const Profile::Stack& stack : tables_.profile().stacks) {
      auto& indices = *dictionary.add_stack_table()->mutable_location_indices();
      indices.Reserve(static_cast<int>(stack.size()));  // An arena would keep each smaller array.
      for (const Profile::Id location : stack) indices.Add(TableIndex(location));
    }
  }

  ProfileBuilder tables_{std::vector<Profile::ValueType>()};  // Shared by all the profiles.
  std::map<std::pair<Profile::StringId, std::string>, int32_t> attributes_;
  std::string body_;
};

std::string WriteExportRequest(std::span<const ProfilePart> parts) {
  OtlpWriter writer;
  for (const ProfilePart& part : parts) writer.Add(part);
  return Gzip(std::move(writer).Finish());
}

std::optional<std::string> FindPartialSuccess(std::string_view body) {
  otlp::ExportProfilesServiceResponse response;
  if (!response.ParseFromArray(body.data(), static_cast<int>(body.size()))) return std::nullopt;
  if (response.partial_success().rejected_profiles() == 0) return std::nullopt;
  const std::string& reason = response.partial_success().error_message();
  return reason.empty() ? "some profiles were rejected" : reason;
}

}  // namespace

otlp::Resource OtlpResource(const StoreLabels& labels) {
  otlp::Resource resource;
  for (const auto& [label, value] : labels) {
    otlp::KeyValue& attribute = *resource.add_attributes();
    attribute.set_key(std::string(AttributeName(label)));
    attribute.mutable_value()->set_string_value(ToValidUtf8(value));
  }
  return resource;
}

Protocol OtlpProtocol(StoreLabels labels) {
  // The receiver may be a Pyroscope, so its limits apply.
  return WithProfileParts(
      {.name = "otlp",
       .path = "/v1development/profiles",
       .headers = {{"Content-Type", "application/x-protobuf"}, {"Content-Encoding", "gzip"}},
       .grpc_path = "/opentelemetry.proto.collector.profiles.v1development.ProfilesService/Export",
       .is_gzipped = true,
       .max_request_bytes = size_t{1} << 20,
       .max_bytes_per_second = size_t{4} << 20,
       .max_age_ns = kSecond * 60 * 50,
       .may_retry = [](int status) { return status == 429 || (status >= 502 && status <= 504); },
       .find_refusal = FindPartialSuccess,
       .pyroscope_says = "missing profile metadata dictionary"},
      std::move(labels), {.write = WriteExportRequest, .max_parts = kMaxSeriesAtOnce});
}

}  // namespace everflame
