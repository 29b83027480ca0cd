#include "exporters/push/store_series.h"

#include <algorithm>
#include <span>

#include "userspace/profile/importer.h"
#include "userspace/profile/names.h"
#include "userspace/profile/schema.h"

namespace everflame {
namespace {

using SampleList = std::vector<const Profile::Sample*>;

std::map<StoreLabels, SampleList> GroupBySeries(const Profile& window) {
  std::map<Profile::StringId, bool> decisions;
  const auto names_series = [&](Profile::StringId key) {
    const auto [decision, is_new] = decisions.try_emplace(key);
    if (is_new) {
      decision->second =
          schema::DescribeLabel(window.strings[key], window.label_types).names_series();
    }
    return decision->second;
  };
  std::map<StoreLabels, SampleList> groups;
  std::map<std::vector<Profile::StringId>, SampleList*> by_ids;
  std::vector<SampleList*> by_label_set;
  by_label_set.reserve(window.label_sets.size());
  for (const Profile::LabelSet& label_set : window.label_sets) {
    std::vector<Profile::StringId> ids;  // Keys and values in turn.
    for (const Profile::Label& label : label_set) {
      if (label.text != 0 && names_series(label.key)) {
        ids.insert(ids.end(), {label.key, label.text});
      }
    }
    SampleList*& group = by_ids[ids];
    if (group == nullptr) {
      StoreLabels labels;
      for (size_t i = 0; i < ids.size(); i += 2) {
        labels[window.strings[ids[i]]] = window.strings[ids[i + 1]];
      }
      group = &groups[labels];
    }
    by_label_set.push_back(group);
  }
  for (const Profile::Sample& sample : window.samples) {
    by_label_set[sample.labels]->push_back(&sample);
  }
  return groups;
}

// Pyroscope would cut off the leaf end of a deep stack, and so charge its time to a caller.
Profile::Id ImportLeafEnd(std::span<const Profile::Id> stack, size_t max_frames,
                          ProfileImporter& importer, ProfileBuilder& builder) {
  Profile::Stack kept;
  for (const Profile::Id location : stack.first(max_frames - 1)) {
    kept.push_back(importer.ImportLocation(location));
  }
  kept.push_back(builder.AddNamedLocation(names::kTruncatedFrame));
  return builder.AddStack(kept);
}

// Readers take the first mapping for the program, and the window's first is some other service's.
void AddMainMapping(const Profile& window, const Profile::Stack& stack, ProfileBuilder& builder) {
  const Profile::Id id =
      stack.empty() ? Profile::kNoMapping : window.locations[stack.back()].mapping;
  Profile::Mapping mapping = id == Profile::kNoMapping ? Profile::Mapping{} : window.mappings[id];
  mapping.path = builder.AddString(window.strings[mapping.path]);
  mapping.build_id = builder.AddString(window.strings[mapping.build_id]);
  builder.AddMapping(mapping);
}

Profile Extract(const Profile& window, const SampleList& samples, size_t column,
                const schema::StoreType& type, std::string_view own_value, size_t max_frames) {
  ProfileBuilder builder({type.type});
  AddMainMapping(window, window.stacks[samples.front()->stack], builder);
  ProfileImporter importer(window, builder);
  const Profile::Id labels =
      builder.AddLabels({{builder.AddString(type.label), builder.AddString(own_value)}});
  for (const Profile::Sample* sample : samples) {
    const Profile::Stack& stack = window.stacks[sample->stack];
    builder.AddSample(stack.size() > max_frames
                          ? ImportLeafEnd(stack, max_frames, importer, builder)
                          : importer.ImportStack(sample->stack),
                      labels, {&sample->values[column], 1});
  }
  Profile profile = std::move(builder).Build();
  profile.period_type = type.period_type;
  if (!type.period_type.name.empty()) profile.period = type.has_cpu_period ? window.period : 1;
  profile.start_unix_ns = window.start_unix_ns;
  // To Parca and in OTLP, a profile without a duration is a snapshot, and any other a delta.
  profile.duration_ns = type.type.is_level ? 0 : std::max<int64_t>(window.duration_ns, 1);
  return profile;
}

}  // namespace

void ForEachStoreSeries(
    const Profile& window, size_t max_frames, Dialect dialect,
    absl::FunctionRef<void(std::string_view name, const StoreLabels&, const Profile&)> visit) {
  for (const auto& [labels, samples] : GroupBySeries(window)) {
    for (size_t column = 0; column < window.types.size(); ++column) {
      schema::StoreType type = schema::StoreTypeOf(window.types[column]);
      if (!type.is_pushed) continue;
      if (dialect == Dialect::kParca && type.period_type.name.empty()) {
        type.period_type = {type.type.name, type.type.unit};
      }
      std::map<std::string, SampleList> by_own_value;
      for (const Profile::Sample* sample : samples) {
        if (sample->values[column] <= 0) continue;
        by_own_value[std::string(window.LabelValue(*sample, type.label))].push_back(sample);
      }
      for (const auto& [value, counted] : by_own_value) {
        const bool on_series = dialect == Dialect::kParca;
        StoreLabels all = labels;
        if (on_series) all[std::string(type.label)] = value;
        visit(type.series, all,
              Extract(window, counted, column, type, on_series ? "" : value, max_frames));
      }
    }
  }
}

}  // namespace everflame
