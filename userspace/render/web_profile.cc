#include "userspace/render/web_profile.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <compare>
#include <numeric>
#include <tuple>
#include <utility>
#include <vector>

#include "userspace/base/clock.h"
#include "userspace/base/json_writer.h"
#include "userspace/base/text.h"
#include "userspace/profile/codec/comments.h"
#include "userspace/profile/frame_kind.h"
#include "userspace/profile/frame_owner.h"
#include "userspace/profile/view/call_paths.h"
#include "userspace/render/schema_json.h"
#include "userspace/render/web_moments.h"
#include "userspace/render/web_packing.h"

namespace everflame {
namespace {

class WebProfileEncoder {
 public:
  explicit WebProfileEncoder(const Profile& profile)
      : profile_(profile), names_(SortFunctionNames(profile, ToValidUtf8)) {}

  // The members that hold frames, stacks, labels, samples and moments.
  void WriteTables(JsonWriter& json) {
    const std::vector<CallPath> paths = ExpandStacks(
        profile_, [&](const auto& location, const auto& line) { return AddFrame(location, line); });
    std::vector<uint32_t> positions(paths.size());
    const std::string stacks = PackStacks(paths, positions);
    const std::string labels = PackLabelSets();
    json.Member("names", names_.sorted).Member("texts", texts_).Member("frames", frames_);
    json.Member("stacks", stacks).Member("sites", sites_).Member("labelSets", labels);
    const std::vector<const Profile::Sample*> samples = SortSamples(paths, positions);
    json.Member("samples", PackSamples(samples, positions));
    json.Member("moments", PackMoments(profile_, samples));
  }

 private:
  uint32_t AddFrame(const Profile::Location& location, const Profile::Line& line) {
    const uint32_t name = names_.by_function[line.function];
    const FrameKind kind = KindOfFrame(profile_, location, line);
    const bool mapped = location.mapping != Profile::kNoMapping;
    const uint32_t binary = AddText(mapped ? profile_.mappings[location.mapping].path : 0);
    const uint32_t source = AddText(profile_.functions[line.function].file);
    const int32_t number = std::max(line.number, 0);
    const auto [frame, added] =
        frame_ids_.try_emplace(std::tuple(name, kind, binary, source, number), frame_names_.size());
    if (added) {
      frame_names_.push_back(name);
      Pack(frames_, name, kind, binary, source, number);
    }
    return frame->second;
  }

  uint32_t AddText(Profile::StringId string) {
    const auto [text, added] = text_ids_.try_emplace(string, texts_.size());
    if (added) texts_.push_back(profile_.strings[string]);
    return text->second;
  }

  // Once sorted, each stack repeats most of the last one, and they are nearly in the graph's order.
  std::string PackStacks(const std::vector<CallPath>& paths, std::vector<uint32_t>& positions) {
    std::vector<uint32_t> order(paths.size());
    std::iota(order.begin(), order.end(), 0);
    const auto by_name = [&](uint32_t a, uint32_t b) {
      return std::pair(frame_names_[a], a) < std::pair(frame_names_[b], b);
    };
    std::sort(order.begin(), order.end(), [&](uint32_t a, uint32_t b) {
      return std::lexicographical_compare(paths[a].begin(), paths[a].end(), paths[b].begin(),
                                          paths[b].end(), by_name);
    });
    std::string packed;
    const CallPath none;
    const CallPath* last = &none;
    uint32_t count = 0;
    FrameOwners owners(profile_);
    for (const uint32_t stack : order) {
      const CallPath& path = paths[stack];
      if (count == 0 || path != *last) {
        auto fresh = std::mismatch(path.begin(), path.end(), last->begin(), last->end()).first;
        Pack(packed, fresh - path.begin(), path.end() - fresh);
        for (; fresh != path.end(); ++fresh) Pack(packed, *fresh);
        PackSite(profile_.strings[owners.SiteOf(profile_.stacks[stack])]);
        last = &path;
        ++count;
      }
      positions[stack] = count - 1;
    }
    return packed;
  }

  void PackSite(const std::string& name) {
    const auto found = std::ranges::lower_bound(names_.sorted, name);
    Pack(sites_,
         found != names_.sorted.end() && *found == name ? found - names_.sorted.begin() + 1 : 0);
  }

  std::string PackLabelSets() {
    std::string packed;
    for (const Profile::LabelSet& labels : profile_.label_sets) {
      Pack(packed, std::max<int64_t>(profile_.RecordedNs(labels), 0) / kMillisecond, labels.size());
      for (const Profile::Label& label : labels) {
        Pack(packed, AddText(label.key));
        Pack(packed, label.text != 0 ? AddText(label.text) : AddNumberText(label.number));
      }
    }
    return packed;
  }

  uint32_t AddNumberText(int64_t number) {
    const auto [text, added] = number_ids_.try_emplace(number, texts_.size());
    if (added) texts_.push_back(std::to_string(number));
    return text->second;
  }

  // In the order of the graph, which goes by names alone: one box has all of a function's lines.
  std::vector<const Profile::Sample*> SortSamples(const std::vector<CallPath>& paths,
                                                  const std::vector<uint32_t>& positions) const {
    std::vector<const Profile::Sample*> order;
    order.reserve(profile_.samples.size());
    for (const Profile::Sample& sample : profile_.samples) order.push_back(&sample);
    const auto by_name = [&](uint32_t a, uint32_t b) {
      return frame_names_[a] <=> frame_names_[b];
    };
    std::ranges::sort(order, [&](const Profile::Sample* a, const Profile::Sample* b) {
      if (positions[a->stack] == positions[b->stack])
        return std::pair(a->labels, a) < std::pair(b->labels, b);
      const CallPath& left = paths[a->stack];
      const CallPath& right = paths[b->stack];
      const auto names = std::lexicographical_compare_three_way(
          left.begin(), left.end(), right.begin(), right.end(), by_name);
      return names != 0 ? names < 0 : positions[a->stack] < positions[b->stack];
    });
    return order;
  }

  static std::string PackSamples(const std::vector<const Profile::Sample*>& samples,
                                 const std::vector<uint32_t>& positions) {
    std::string packed;
    int64_t last = 0;
    for (const Profile::Sample* sample : samples) {
      const int64_t step = positions[sample->stack] - last;
      Pack(packed, step < 0 ? -2 * step - 1 : 2 * step, sample->labels);
      for (const int64_t value : sample->values) Pack(packed, std::max<int64_t>(value, 0));
      last += step;
    }
    return packed;
  }

  const Profile& profile_;
  const FunctionNames names_;
  std::vector<std::string> texts_;
  absl::flat_hash_map<Profile::StringId, uint32_t> text_ids_;
  absl::flat_hash_map<int64_t, uint32_t> number_ids_;
  std::string frames_;
  std::string sites_;
  std::vector<uint32_t> frame_names_;
  absl::flat_hash_map<std::tuple<uint32_t, FrameKind, uint32_t, uint32_t, int32_t>, uint32_t>
      frame_ids_;
};

}  // namespace

std::string EncodeWebProfile(const Profile& profile, std::string_view title) {
  std::vector<std::string> notes = DescribeOmissions(profile.omissions);
  notes.insert(notes.end(), profile.comments.begin(), profile.comments.end());
  if (HasTooManyMoments(profile)) {
    notes.emplace_back(
        "To keep this page small, some moments stand for their neighbours, so a short range is "
        "less exact than with --from and --to.");
  }
  JsonWriter json;
  json.Object().Member("title", title);
  WriteTypes(profile.types, json);
  json.Member("defaultType", profile.default_type);
  json.Member("startMs", static_cast<double>(profile.start_unix_ns) / kMillisecond);
  json.Member("durationNs", profile.duration_ns).Member("comments", notes);
  WebProfileEncoder(profile).WriteTables(json);
  return json.End().Take();
}

}  // namespace everflame
