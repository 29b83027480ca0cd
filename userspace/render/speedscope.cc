#include "userspace/render/speedscope.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>
#include <vector>

#include "userspace/base/json_writer.h"
#include "userspace/base/text.h"
#include "userspace/profile/names.h"
#include "userspace/profile/view/call_paths.h"

namespace everflame {
namespace {

struct ThreadSamples {
  std::string name;
  int64_t total = 0;
  std::vector<Profile::Id> stacks;
  std::vector<int64_t> weights;
};

std::string_view SpeedscopeUnit(std::string_view unit) {
  for (const char* known : {"nanoseconds", "microseconds", "milliseconds", "seconds", "bytes"}) {
    if (unit == known) return known;
  }
  return "none";
}

std::string ThreadTitle(const Profile& profile, const Profile::LabelSet& labels) {
  std::string title = profile.LabelValue(labels, names::kProcess);
  const std::string thread = profile.LabelValue(labels, names::kThread);
  if (!thread.empty() && thread != title) title += title.empty() ? thread : ": " + thread;
  const std::string tid = profile.LabelValue(labels, names::kTid);
  if (!tid.empty()) title += title.empty() ? tid : " (" + tid + ")";
  return title.empty() ? profile.types[profile.default_type].name : title;
}

std::vector<ThreadSamples> SplitByThread(const Profile& profile) {
  std::map<std::string, ThreadSamples> by_title;
  std::vector<ThreadSamples*> by_labels(profile.label_sets.size());
  for (const Profile::Sample& sample : profile.samples) {
    const int64_t weight = sample.values[profile.default_type];
    if (weight <= 0) continue;
    ThreadSamples*& thread = by_labels[sample.labels];
    if (thread == nullptr) {
      thread = &by_title[ThreadTitle(profile, profile.label_sets[sample.labels])];
    }
    thread->total = SaturatingAdd(thread->total, weight);
    thread->stacks.push_back(sample.stack);
    thread->weights.push_back(weight);
  }
  std::vector<ThreadSamples> threads;
  for (auto& [title, thread] : by_title) {
    thread.name = title;
    threads.push_back(std::move(thread));
  }
  std::sort(threads.begin(), threads.end(), [](const auto& left, const auto& right) {
    return std::tie(right.total, left.name) < std::tie(left.total, right.name);
  });
  if (threads.empty()) threads.push_back({.name = "no samples"});  // speedscope needs one.
  return threads;
}

// Writes one sample's stack at a time.
class SpeedscopeWriter {
 public:
  SpeedscopeWriter(const Profile& profile, std::string_view title)
      : title_(title),
        unit_(profile.types.empty() ? "none"
                                    : SpeedscopeUnit(profile.types[profile.default_type].unit)),
        frames_(SortFunctionNames(profile, ToValidUtf8)),
        paths_(ExpandStacks(profile,
                            [&](const auto&, const Profile::Line& line) {
                              return frames_.by_function[line.function];
                            })),
        threads_(SplitByThread(profile)) {}

  bool operator()(std::string& text) {
    const ThreadSamples& thread = threads_[thread_];
    if (sample_ == 0) {
      if (thread_ == 0) WriteHead();
      json_.Object().Member("type", "sampled").Member("name", thread.name).Member("unit", unit_);
      json_.Member("startValue", 0).Member("endValue", thread.total).Array("samples");
    }
    if (sample_ < thread.stacks.size()) {
      text += json_.Value(paths_[thread.stacks[sample_++]]).Take();
      return true;
    }
    text += json_.End().Member("weights", thread.weights).End().Take();
    sample_ = 0;
    if (++thread_ < threads_.size()) return true;
    text += json_.End().End().Take() + "\n";
    return false;
  }

 private:
  void WriteHead() {
    json_.Object().Member("$schema", "https://www.speedscope.app/file-format-schema.json");
    json_.Member("exporter", "everflame").Member("activeProfileIndex", 0).Member("name", title_);
    json_.Object("shared").Array("frames");
    for (const std::string& name : frames_.sorted) json_.Object().Member("name", name).End();
    json_.End().End().Array("profiles");
  }

  JsonWriter json_;
  std::string title_;
  std::string_view unit_;  // A literal.
  FunctionNames frames_;
  std::vector<CallPath> paths_;
  std::vector<ThreadSamples> threads_;
  size_t thread_ = 0;
  size_t sample_ = 0;
};

}  // namespace

TextParts SpeedscopeParts(const Profile& profile, std::string_view title) {
  return SpeedscopeWriter(profile, title);
}

std::string RenderSpeedscope(const Profile& profile, std::string_view title) {
  return JoinParts(SpeedscopeParts(profile, title));
}

}  // namespace everflame
