#include <algorithm>
#include <utility>
#include <vector>

#include "userspace/base/text.h"
#include "userspace/profile/codec/comments.h"
#include "userspace/profile/codec/gzip.h"
#include "userspace/profile/codec/main_program.h"
#include "userspace/profile/codec/pprof.h"
#include "userspace/profile/codec/pprof_fields.h"
#include "userspace/profile/codec/proto_wire.h"

namespace everflame {
namespace {

// pprof keeps 0 for "none", and Parca insists on 1..n in the order of writing.
uint64_t WireId(size_t index) { return index + 1; }

class PprofEncoder {
 public:
  explicit PprofEncoder(const Profile& profile)
      : profile_(profile), main_(FindMainProgram(profile)) {}

  std::string Encode() && {
    WriteHeader();
    WriteSamples();
    WriteMappings();
    WriteLocations();
    WriteFunctions();
    for (const std::string& text : profile_.strings) WriteString(text);
    for (const std::string& text : header_strings_) WriteString(text);
    return std::move(out_.bytes());
  }

 private:
  void WriteHeader() {
    for (size_t i = 0; i < profile_.types.size(); ++i) {
      const uint64_t name = WriteValueType(pprof::profile::kSampleType, profile_.types[i]);
      if (i == profile_.default_type) out_.Number(pprof::profile::kDefaultSampleType, name);
    }
    if (profile_.period_type.name.empty()) {
      out_.Flush(pprof::profile::kPeriodType, row_);  // Parca 0.28 crashes if there is none at all.
    } else {
      WriteValueType(pprof::profile::kPeriodType, profile_.period_type);
    }
    out_.Number(pprof::profile::kPeriod, profile_.period);
    out_.Number(pprof::profile::kTimeNanos, profile_.start_unix_ns);
    out_.Number(pprof::profile::kDurationNanos, profile_.duration_ns);
    out_.Number(pprof::profile::kHasAllMoments, profile_.has_all_moments ? 1 : 0);
    for (const std::string& comment : EncodeComments(profile_)) {
      out_.Number(pprof::profile::kComment, AddHeaderString(comment));
    }
  }

  // Returns the index of the type's name.
  uint64_t WriteValueType(uint32_t field, const Profile::ValueType& type) {
    const uint64_t name = AddHeaderString(StoreSafeName(type.name));
    row_.Number(pprof::value_type::kType, name);
    row_.Number(pprof::value_type::kUnit, AddHeaderString(StoreSafeName(type.unit)));
    out_.Flush(field, row_);
    return name;
  }

  void WriteSamples() {
    for (const Profile::Sample& sample : profile_.samples) {
      const Profile::Values& values = sample.values;
      if (std::all_of(values.begin(), values.end(), [](int64_t v) { return v == 0; })) continue;
      for (const Profile::Id location : profile_.stacks[sample.stack]) {
        part_.Varint(WireId(location));
      }
      row_.Flush(pprof::sample::kLocationId, part_);
      for (const int64_t value : values) part_.Varint(value);
      row_.Flush(pprof::sample::kValue, part_);
      WriteLabels(profile_.label_sets[sample.labels]);
      if (!sample.moments.empty()) WriteMoments(sample.moments);
      out_.Flush(pprof::profile::kSample, row_);
    }
  }

  void WriteMoments(std::vector<Profile::Moment> moments) {
    std::ranges::sort(moments);
    int64_t previous_unix_ns = profile_.start_unix_ns;
    for (const auto& [start_unix_ns, length_ns, weight] : moments) {
      part_.Varint(
          pprof::ToDifference(start_unix_ns, std::exchange(previous_unix_ns, start_unix_ns)));
      part_.Varint(pprof::ToDifference(length_ns, 0));
      part_.Varint(pprof::ToDifference(weight, length_ns));
    }
    row_.Flush(pprof::sample::kMoments, part_);
  }

  // Neighbouring samples share most of their labels, so each place remembers its last encoding.
  void WriteLabels(const Profile::LabelSet& labels) {
    if (last_labels_.size() < labels.size()) last_labels_.resize(labels.size());
    for (size_t i = 0; i < labels.size(); ++i) {
      auto& [label, encoded] = last_labels_[i];
      if (label != labels[i]) {
        label = labels[i];
        part_.Number(pprof::label::kKey, label.key);
        part_.Number(pprof::label::kStr, label.text);
        part_.Number(pprof::label::kNum, label.number);
        encoded.bytes().clear();
        encoded.Flush(pprof::sample::kLabel, part_);
      }
      row_.bytes() += encoded.bytes();
    }
  }

  // pprof takes the first mapping for the main binary. The others follow in their order.
  uint64_t MappingId(Profile::Id mapping) const {
    if (!main_ || mapping > main_->mapping) return WireId(mapping);
    return WireId(mapping == main_->mapping ? 0 : mapping + 1);
  }

  void WriteMappings() {
    if (main_) {
      WriteMapping(WireId(0), main_->mapping == Profile::kNoMapping
                                  ? Profile::Mapping{.path = main_->name}
                                  : profile_.mappings[main_->mapping]);
    }
    for (Profile::Id i = 0; i < profile_.mappings.size(); ++i) {
      if (!main_ || i != main_->mapping) WriteMapping(MappingId(i), profile_.mappings[i]);
    }
  }

  void WriteMapping(uint64_t id, const Profile::Mapping& mapping) {
    row_.Number(pprof::mapping::kId, id);
    row_.Number(pprof::mapping::kMemoryStart, mapping.start);
    row_.Number(pprof::mapping::kMemoryLimit, mapping.limit);
    row_.Number(pprof::mapping::kFileOffset, mapping.file_offset);
    row_.Number(pprof::mapping::kFilename, mapping.path);
    row_.Number(pprof::mapping::kBuildId, mapping.build_id);
    // Without these, readers look for the binaries in order to name the frames again.
    for (const auto flag : {pprof::mapping::kHasFunctions, pprof::mapping::kHasFilenames,
                            pprof::mapping::kHasLineNumbers, pprof::mapping::kHasInlineFrames}) {
      row_.Number(flag, 1);
    }
    out_.Flush(pprof::profile::kMapping, row_);
  }

  void WriteLocations() {
    for (size_t i = 0; i < profile_.locations.size(); ++i) {
      const Profile::Location& location = profile_.locations[i];
      row_.Number(pprof::location::kId, WireId(i));
      if (location.mapping != Profile::kNoMapping) {
        row_.Number(pprof::location::kMappingId, MappingId(location.mapping));
      }
      row_.Number(pprof::location::kAddress, location.address);
      for (const Profile::Line& line : location.lines) {
        part_.Number(pprof::line::kFunctionId, WireId(line.function));
        part_.Number(pprof::line::kLine, std::max(line.number, 0));
        row_.Flush(pprof::location::kLine, part_);
      }
      out_.Flush(pprof::profile::kLocation, row_);
    }
  }

  void WriteFunctions() {
    for (size_t i = 0; i < profile_.functions.size(); ++i) {
      const Profile::Function& function = profile_.functions[i];
      row_.Number(pprof::function::kId, WireId(i));
      row_.Number(pprof::function::kName, function.name);
      row_.Number(pprof::function::kSystemName, function.system_name);
      row_.Number(pprof::function::kFilename, function.file);
      out_.Flush(pprof::profile::kFunction, row_);
    }
  }

  void WriteString(std::string_view text) { out_.Bytes(pprof::profile::kStringTable, text); }

  uint64_t AddHeaderString(std::string_view text) {
    header_strings_.push_back(ToValidUtf8(text));
    return profile_.strings.size() + header_strings_.size() - 1;
  }

  const Profile& profile_;
  const std::optional<MainProgram> main_;
  std::vector<std::string> header_strings_;  // These follow the profile's own.
  std::vector<std::pair<Profile::Label, ProtoWriter>> last_labels_;
  ProtoWriter out_;
  ProtoWriter row_;   // A message in out_.
  ProtoWriter part_;  // A message or packed numbers in row_.
};

}  // namespace

std::string EncodeUncompressedPprof(const Profile& profile) {
  return PprofEncoder(profile).Encode();
}

std::string EncodePprof(const Profile& profile) { return Gzip(EncodeUncompressedPprof(profile)); }

}  // namespace everflame
