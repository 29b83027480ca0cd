#include "exporters/push/store_series.h"

#include <algorithm>
#include <array>
#include <span>

#include "userspace/profile/importer.h"
#include "userspace/profile/names.h"

namespace everflame {
namespace {

// A sample type under the names that Pyroscope and Grafana know.
struct StoreType {
  std::string_view source;
  std::string_view name;
  const char* type;
  const char* unit;
  const char* period_type;
};
constexpr std::array<StoreType, 3> kStoreTypes = {{
    {names::kCpu, "process_cpu", "cpu", "nanoseconds", "cpu"},
    {names::kOffCpu, "off_cpu", "off_cpu", "nanoseconds", nullptr},
    {names::kAllocSpace, "memory", "alloc_space", "bytes", "space"},
}};

constexpr std::array kLabelsWithinATarget = {
    names::kPid,   names::kTid,     names::kProcess, names::kThread,   names::kSyscall,
    names::kClass, names::kRuntime, names::kState,   names::kActivity, names::kIdle};

using SampleList = std::vector<const Profile::Sample*>;

std::map<StoreLabels, SampleList> GroupBySeries(const Profile& window) {
  std::map<StoreLabels, SampleList> groups;
  std::map<std::vector<Profile::StringId>, SampleList*> by_ids;
  std::vector<SampleList*> by_label_set;
  by_label_set.reserve(window.label_sets.size());
  for (const Profile::LabelSet& label_set : window.label_sets) {
    std::vector<Profile::StringId> ids;  // Keys and values in turn.
    for (const Profile::Label& label : label_set) {
      if (label.text != 0 &&
          std::ranges::count(kLabelsWithinATarget, window.strings[label.key]) == 0) {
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

Profile Extract(const Profile& window, const SampleList& samples, const StoreType& type,
                size_t max_frames) {
  const size_t column = *window.FindType(type.source);
  // The one label that says most about this type. Both have only a few values.
  const std::string_view detail = type.source == names::kOffCpu ? names::kState : names::kActivity;
  ProfileBuilder builder({Profile::ValueType{type.type, type.unit}});
  AddMainMapping(window, window.stacks[samples.front()->stack], builder);
  ProfileImporter importer(window, builder);
  for (const Profile::Sample* sample : samples) {
    const Profile::Stack& stack = window.stacks[sample->stack];
    const Profile::Label label = {builder.AddString(detail),
                                  builder.AddString(window.LabelValue(*sample, detail))};
    builder.AddSample(stack.size() > max_frames
                          ? ImportLeafEnd(stack, max_frames, importer, builder)
                          : importer.ImportStack(sample->stack),
                      builder.AddLabels({label}), {&sample->values[column], 1});
  }
  Profile profile = std::move(builder).Build();
  if (type.period_type != nullptr) {
    profile.period_type = {type.period_type, type.unit};
    profile.period = type.source == names::kCpu ? window.period : 1;
  }
  profile.start_unix_ns = window.start_unix_ns;
  profile.duration_ns = std::max<int64_t>(window.duration_ns, 1);  // To Parca, 0 is a snapshot.
  return profile;
}

}  // namespace

void ForEachStoreSeries(
    const Profile& window, size_t max_frames,
    absl::FunctionRef<void(std::string_view name, const StoreLabels&, const Profile&)> visit) {
  for (const auto& [labels, samples] : GroupBySeries(window)) {
    for (const StoreType& type : kStoreTypes) {
      const std::optional<size_t> column = window.FindType(type.source);
      if (!column) continue;
      SampleList counted = samples;
      std::erase_if(counted, [&](auto* sample) { return sample->values[*column] <= 0; });
      if (!counted.empty()) visit(type.name, labels, Extract(window, counted, type, max_frames));
    }
  }
}

}  // namespace everflame
