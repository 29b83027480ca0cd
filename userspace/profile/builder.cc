#include "userspace/profile/builder.h"

#include <absl/types/span.h>

#include <algorithm>
#include <tuple>
#include <utility>

#include "userspace/base/text.h"
#include "userspace/profile/time/moments.h"

namespace everflame {
namespace {

template <typename Row>
Profile::Id NextId(const std::vector<Row>& table) {
  return static_cast<Profile::Id>(table.size());
}

template <typename Row, typename Key>
Profile::Id Intern(InternIndex& index, std::vector<Row>& table, size_t hash, Key&& key) {
  const Profile::Id id =
      index.FindOrAdd(hash, NextId(table), [&](Profile::Id row) { return table[row] == key; });
  if (id == table.size()) table.emplace_back(std::forward<Key>(key));
  return id;
}

bool IsAscii(std::string_view text) {
  unsigned bits = 0;
  for (const char c : text) bits |= static_cast<uint8_t>(c);
  return bits < 0x80;
}

}  // namespace

ProfileBuilder::ProfileBuilder(std::vector<Profile::ValueType> types) {
  profile_.types = std::move(types);
}

size_t ProfileBuilder::AddType(Profile::ValueType type) {
  profile_.types.push_back(std::move(type));
  for (Profile::Sample& sample : profile_.samples) sample.values.push_back(0);
  return profile_.types.size() - 1;
}

Profile::StringId ProfileBuilder::AddString(std::string_view text) {
  if (text.empty()) return 0;
  std::string valid;
  if (!IsAscii(text)) {
    valid = ToValidUtf8(text);
    text = valid;
  }
  return Intern(strings_, profile_.strings, absl::HashOf(AbslView(text)), text);
}

Profile::Id ProfileBuilder::AddMapping(const Profile::Mapping& mapping) {
  const size_t hash = absl::HashOf(mapping.path, mapping.build_id, mapping.start, mapping.limit,
                                   mapping.file_offset);
  return Intern(mappings_, profile_.mappings, hash, mapping);
}

Profile::Id ProfileBuilder::AddFunction(const Profile::Function& function) {
  const size_t hash = absl::HashOf(function.name, function.system_name, function.file);
  return Intern(functions_, profile_.functions, hash, function);
}

Profile::Id ProfileBuilder::AddLocation(const Profile::Location& location) {
  size_t hash = absl::HashOf(location.mapping, location.address);
  for (const Profile::Line& line : location.lines) {
    hash = absl::HashOf(hash, line.function, line.number);
  }
  return Intern(locations_, profile_.locations, hash, location);
}

Profile::Id ProfileBuilder::AddDistinctLocation(const Profile::Location& location) {
  profile_.locations.push_back(location);
  return NextId(profile_.locations) - 1;
}

Profile::Id ProfileBuilder::AddNamedLocation(std::string_view name, Profile::Id mapping) {
  const Profile::Id function = AddFunction({.name = AddString(name)});
  return AddLocation({.mapping = mapping, .lines = {{.function = function}}});
}

Profile::Id ProfileBuilder::AddStack(std::span<const Profile::Id> locations) {
  std::vector<Profile::Stack>& stacks = profile_.stacks;
  const size_t hash = absl::HashOf(absl::MakeConstSpan(locations.data(), locations.size()));
  const Profile::Id id = stacks_.FindOrAdd(hash, NextId(stacks), [&](Profile::Id row) {
    return std::equal(locations.begin(), locations.end(), stacks[row].begin(), stacks[row].end());
  });
  if (id == stacks.size()) stacks.emplace_back(locations.begin(), locations.end());
  return id;
}

Profile::Id ProfileBuilder::AddLabels(Profile::LabelSet labels) {
  std::erase_if(labels, [](const Profile::Label& label) {
    return label.key == 0 || (label.text == 0 && label.number == 0);
  });
  const auto is_before = [](const auto& left, const auto& right) {
    return std::tie(left.key, left.text, left.number) <
           std::tie(right.key, right.text, right.number);
  };
  // Those of another profile mostly are.
  if (!std::ranges::is_sorted(labels, is_before)) std::ranges::sort(labels, is_before);
  static_assert(std::has_unique_object_representations_v<Profile::Label>);
  const size_t hash = absl::HashOf(absl::string_view(reinterpret_cast<const char*>(labels.data()),
                                                     labels.size() * sizeof(Profile::Label)));
  return Intern(label_sets_, profile_.label_sets, hash, std::move(labels));
}

Profile::Id ProfileBuilder::AddSample(Profile::Id stack, Profile::Id labels,
                                      std::span<const int64_t> values) {
  std::vector<Profile::Sample>& samples = profile_.samples;
  const Profile::Id id =
      samples_.FindOrAdd(absl::HashOf(stack, labels), NextId(samples), [&](Profile::Id row) {
        return samples[row].stack == stack && samples[row].labels == labels;
      });
  if (id == samples.size()) {
    samples.push_back({stack, labels, Profile::Values(profile_.types.size())});
  }
  Profile::Values& sums = samples[id].values;
  for (size_t i = 0; i < std::min(sums.size(), values.size()); ++i) {
    sums[i] = SaturatingAdd(sums[i], values[i]);
  }
  return id;
}

void ProfileBuilder::AddMoments(Profile::Id sample, std::span<const Profile::Moment> moments) {
  std::vector<Profile::Moment>& all = profile_.samples[sample].moments;
  for (const Profile::Moment& moment : moments) {
    IsTally(moment) ? AddTally(moment, all) : all.push_back(moment);
  }
}

void ProfileBuilder::BoundMoments() { everflame::BoundMoments(profile_.samples); }

Profile ProfileBuilder::Build() && { return std::move(profile_); }

}  // namespace everflame
