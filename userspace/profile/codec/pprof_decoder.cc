#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "userspace/base/status.h"
#include "userspace/base/text.h"
#include "userspace/profile/builder.h"
#include "userspace/profile/codec/comments.h"
#include "userspace/profile/codec/input_limits.h"
#include "userspace/profile/codec/pprof.h"
#include "userspace/profile/codec/pprof_fields.h"
#include "userspace/profile/codec/proto_wire.h"
#include "userspace/profile/schema.h"

namespace everflame {
namespace {

// Fields come in any order, so the tables are read in passes, each after those that it refers to.
// The first fault is remembered and ends the reading; until then a bad reference stands for 0.
class PprofDecoder {
 public:
  explicit PprofDecoder(std::string_view message) : message_(message) {}

  absl::StatusOr<Profile> Decode() && {
    using Field = const ProtoField&;
    ForEachRow(pprof::profile::kStringTable, [&](Field f) { ReadString(f.bytes); });
    if (strings_.empty()) malformed_ = true;
    ForEachField(message_, [&](Field f) { ReadHeaderField(f); });
    if (built().types.empty()) Fail("it has no sample types");
    ForEachRow(pprof::profile::kMapping, [&](Field f) { ReadMapping(f.bytes); });
    ForEachRow(pprof::profile::kFunction, [&](Field f) { ReadFunction(f.bytes); });
    ForEachRow(pprof::profile::kLocation, [&](Field f) { ReadLocation(f.bytes); });
    ForEachRow(pprof::profile::kSample, [&](Field f) { ReadSample(f.bytes); });
    if (malformed_) return InvalidInput("not pprof or folded text, or damaged or cut short");
    if (!fault_.empty()) return InvalidInput("cannot read this pprof file: {}", fault_);
    return Finish();
  }

 private:
  using IdMap = absl::flat_hash_map<uint64_t, Profile::Id>;
  using Numbers = std::array<uint64_t, 8>;  // By field number.

  void ReadString(std::string_view text) {
    if (strings_.empty() && !text.empty()) Fail("its first string is not empty");
    strings_.push_back(builder_.AddString(text));
  }

  void ReadHeaderField(const ProtoField& field) {
    const auto number = static_cast<int64_t>(field.number);
    switch (field.id) {
      case pprof::profile::kSampleType:
        return AddType(ReadValueType(field.bytes));
      case pprof::profile::kPeriodType:
        header_.period_type = ReadValueType(field.bytes);
        return;
      case pprof::profile::kPeriod:
        header_.period = number;
        return;
      case pprof::profile::kTimeNanos:
        if (header_.start_unix_ns != 0) Fail("it is several profiles joined; pass each as a file");
        header_.start_unix_ns = number;
        return;
      case pprof::profile::kDurationNanos:
        header_.duration_ns = std::max<int64_t>(number, 0);
        return;
      case pprof::profile::kHasAllMoments:
        header_.has_all_moments = number == 1;
        return;
      case pprof::profile::kDefaultSampleType:
        default_type_ = HeaderText(field.number);
        return;
      case pprof::profile::kComment:
        return ForEachNumber(field, [&](uint64_t index) {
          header_.comments.push_back(HeaderText(index));
          Limit(header_.comments.size(), kMaxProfileComments, "comments");
        });
      default:
        return;
    }
  }

  Profile::ValueType ReadValueType(std::string_view message) {
    const Numbers row = ReadNumbers(message);
    return {HeaderText(row[pprof::value_type::kType]), HeaderText(row[pprof::value_type::kUnit])};
  }

  // Types are chosen and merged by name, so each needs one of its own.
  void AddType(Profile::ValueType type) {
    if (type.name.empty()) type.name = "value";
    while (built().FindType(type.name)) type.name += fmt::format("_{}", built().types.size() + 1);
    type.is_level = schema::DescribeType(type.name).is_level;  // Other tools do not say.
    builder_.AddType(std::move(type));
    Limit(built().types.size(), kMaxProfileTypes, "sample types");
  }

  void ReadMapping(std::string_view message) {
    const Numbers row = ReadNumbers(message);
    Define(mappings_, "mapping", row[pprof::mapping::kId],
           builder_.AddMapping({.path = String(row[pprof::mapping::kFilename]),
                                .build_id = String(row[pprof::mapping::kBuildId]),
                                .start = row[pprof::mapping::kMemoryStart],
                                .limit = row[pprof::mapping::kMemoryLimit],
                                .file_offset = row[pprof::mapping::kFileOffset]}));
  }

  void ReadFunction(std::string_view message) {
    const Numbers row = ReadNumbers(message);
    Profile::Function function{.name = String(row[pprof::function::kName]),
                               .system_name = String(row[pprof::function::kSystemName]),
                               .file = String(row[pprof::function::kFilename])};
    if (function.name == 0) function.name = function.system_name;
    if (function.name == 0) function.name = builder_.AddString("[unknown]");
    Define(functions_, "function", row[pprof::function::kId], builder_.AddFunction(function));
  }

  void ReadLocation(std::string_view message) {
    const Numbers row = ReadNumbers(message);
    Profile::Location location{.address = row[pprof::location::kAddress]};
    // Like pprof itself, take an unknown mapping for none.
    const auto mapping = mappings_.find(row[pprof::location::kMappingId]);
    if (mapping != mappings_.end()) location.mapping = mapping->second;
    ForEachField(message, [&](const ProtoField& field) {
      if (field.id != pprof::location::kLine) return;
      const Numbers line = ReadNumbers(field.bytes);
      const uint64_t number = line[pprof::line::kLine];
      location.lines.push_back({Find(functions_, "function", line[pprof::line::kFunctionId]),
                                number <= INT32_MAX ? static_cast<int32_t>(number) : 0});
      Limit(location.lines.size(), kMaxStackFrames, "frames in one stack");
    });
    if (location.lines.empty()) {
      const Profile::StringId name = builder_.AddString(NameByAddress(location));
      location.lines.push_back({.function = builder_.AddFunction({.name = name})});
    }
    Define(locations_, "location", row[pprof::location::kId], builder_.AddLocation(location));
  }

  std::string NameByAddress(const Profile::Location& location) const {
    constexpr size_t kMaxFileName = 255;
    if (location.mapping != Profile::kNoMapping) {
      const Profile::Mapping& mapping = built().mappings[location.mapping];
      std::string_view path = built().strings[mapping.path];
      path.remove_prefix(path.size() - std::min(path.size(), kMaxFileName));
      if (!path.empty() && location.address >= mapping.start) {
        const uint64_t offset = location.address - mapping.start + mapping.file_offset;
        return fmt::format("{}+{:#x}", BaseName(path), offset);
      }
    }
    return fmt::format("{:#x}", location.address);
  }

  void ReadSample(std::string_view message) {
    stack_.clear();
    labels_.clear();
    moments_.clear();
    Profile::Values values;
    ForEachField(message, [&](const ProtoField& field) {
      if (field.id == pprof::sample::kLocationId) {
        ForEachNumber(field, [&](uint64_t id) {
          stack_.push_back(Find(locations_, "location", id));
          Limit(stack_.size(), kMaxStackFrames, "frames in one stack");
        });
      } else if (field.id == pprof::sample::kValue) {
        ForEachNumber(field, [&](uint64_t value) {
          values.push_back(static_cast<int64_t>(value));
          Limit(values.size(), kMaxProfileTypes, "values in one sample");
        });
      } else if (field.id == pprof::sample::kLabel) {
        labels_.push_back(ReadLabel(field.bytes));
        Limit(labels_.size(), kMaxSampleLabels, "labels on one sample");
      } else if (field.id == pprof::sample::kMoments) {
        ReadMoments(field);
      }
    });
    if (values.size() != built().types.size()) {
      Fail(fmt::format("a sample has {} values for {} types", values.size(), built().types.size()));
    }
    if (!ok()) return;
    builder_.AddMoments(builder_.AddSample(AddStack(), builder_.AddLabels(labels_), values),
                        moments_);
  }

  void ReadMoments(const ProtoField& field) {
    Profile::Moment moment{.start_unix_ns = header_.start_unix_ns};
    size_t numbers = 0;
    ForEachNumber(field, [&](uint64_t number) {
      const size_t place = numbers++ % 3;
      if (place == 0) moment.start_unix_ns = pprof::FromDifference(number, moment.start_unix_ns);
      if (place == 1) moment.length_ns = pprof::FromDifference(number, 0);
      if (place != 2) return;
      moment.weight = pprof::FromDifference(number, moment.length_ns);
      if (!IsTime(moment.start_unix_ns) || !IsTime(moment.length_ns) || !IsTime(moment.weight)) {
        Fail("one of its moments is out of range");
      }
      Limit(++all_moments_, kMaxProfileMoments, "moments");
      moments_.push_back(moment);
    });
    if (numbers % 3 != 0) malformed_ = true;
  }

  // The sum or the difference of any two fits.
  static bool IsTime(int64_t ns) { return ns >= 0 && ns <= INT64_MAX / 2; }

  Profile::Label ReadLabel(std::string_view message) {
    const Numbers row = ReadNumbers(message);
    Profile::Label label{String(row[pprof::label::kKey]), String(row[pprof::label::kStr])};
    if (label.text == 0) label.number = static_cast<int64_t>(row[pprof::label::kNum]);
    return label;
  }

  Profile::Id AddStack() {
    const size_t known = built().stacks.size();
    const Profile::Id id = builder_.AddStack(stack_);
    for (size_t i = 0; id == known && i < stack_.size() && ok(); ++i) {
      for (const Profile::Line& line : built().locations[stack_[i]].lines) {
        Limit(++frames_, kMaxProfileFrames, "frames");
        CountSpeltOut(built().FunctionName(line));
      }
    }
    return id;
  }

  Profile Finish() {
    Profile profile = std::move(builder_).Build();
    CopyHeader(header_, profile);
    profile.has_all_moments &= IsTime(profile.start_unix_ns) && IsTime(profile.duration_ns);
    profile.default_type = profile.FindType(default_type_).value_or(profile.types.size() - 1);
    DecodeComments(profile);
    return profile;
  }

  template <typename Visit>
  void ForEachField(std::string_view message, const Visit& visit) {
    ProtoReader reader(message, malformed_);
    for (ProtoField field; ok() && reader.Next(field);) visit(field);
  }

  template <typename Visit>
  void ForEachRow(uint32_t table, const Visit& visit) {
    size_t rows = 0;
    ForEachField(message_, [&](const ProtoField& field) {
      if (field.id != table) return;
      if (field.type != WireType::kBytes) malformed_ = true;
      Limit(++rows, kMaxProfileRows, "entries in one table");
      visit(field);
    });
  }

  // Repeated numbers may be packed or not.
  template <typename Visit>
  void ForEachNumber(const ProtoField& field, const Visit& visit) {
    if (field.type == WireType::kVarint) return visit(field.number);
    ProtoReader reader(field.bytes, malformed_);
    for (uint64_t number = 0; ok() && reader.NextVarint(number);) visit(number);
  }

  Numbers ReadNumbers(std::string_view message) {
    Numbers numbers{};
    ForEachField(message, [&](const ProtoField& field) {
      if (field.id < numbers.size()) numbers[field.id] = field.number;
    });
    return numbers;
  }

  Profile::StringId String(uint64_t index) {
    if (index < strings_.size()) return strings_[index];
    Fail(fmt::format("it refers to string {}, but has only {}", index, strings_.size()));
    return 0;
  }

  // The header's strings are copied, and one string can be named many times.
  std::string HeaderText(uint64_t index) {
    constexpr size_t kMaxLength = 4096;
    return ToValidUtf8(std::string_view(built().strings[String(index)]).substr(0, kMaxLength));
  }

  void Define(IdMap& ids, std::string_view table, uint64_t wire_id, Profile::Id id) {
    if (wire_id != 0 && ids.emplace(wire_id, id).second) return;
    Fail(fmt::format("the {} id {} is zero or used twice", table, wire_id));
  }

  Profile::Id Find(const IdMap& ids, std::string_view table, uint64_t wire_id) {
    if (const auto found = ids.find(wire_id); found != ids.end()) return found->second;
    Fail(fmt::format("it refers to {} {}, which it does not have", table, wire_id));
    return 0;
  }

  void CountSpeltOut(std::string_view name) {
    Limit(spelt_out_bytes_ += name.size(), kMaxSpeltOutBytes, "bytes of names in its stacks");
  }

  void Limit(size_t count, size_t limit, std::string_view what) {
    if (count > limit) Fail(fmt::format("it passes the limit of {} {}", limit, what));
  }

  void Fail(std::string_view fault) {
    if (fault_.empty()) fault_ = fault;
  }

  bool ok() const { return !malformed_ && fault_.empty(); }
  const Profile& built() const { return builder_.profile(); }

  std::string_view message_;
  bool malformed_ = false;
  std::string fault_;

  ProfileBuilder builder_{std::vector<Profile::ValueType>()};
  Profile header_;
  std::string default_type_;
  size_t frames_ = 0;
  size_t all_moments_ = 0;
  size_t spelt_out_bytes_ = 0;

  // From the file's numbering to the builder's.
  std::vector<Profile::StringId> strings_;
  IdMap mappings_;
  IdMap functions_;
  IdMap locations_;

  Profile::Stack stack_;
  Profile::LabelSet labels_;
  std::vector<Profile::Moment> moments_;
};

}  // namespace

absl::StatusOr<Profile> DecodePprof(std::string_view message) {
  if (message.size() > kMaxProfileBytes) {
    return InvalidInput("larger than the limit of {} MiB", kMaxProfileBytes >> 20);
  }
  return PprofDecoder(message).Decode();
}

}  // namespace everflame
