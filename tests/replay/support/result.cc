#include "tests/replay/support/result.h"

#include <fmt/format.h>

#include <algorithm>

#include "userspace/base/text.h"
#include "userspace/profile/codec/comments.h"

namespace everflame::replay {
namespace {

using Frames = std::vector<std::string>;

// Outermost first.
Frames DescribeFrames(const Profile& profile, const Profile::Stack& stack) {
  Frames frames;
  for (const Profile::Id id : stack) {
    const Profile::Location& location = profile.locations[id];
    for (const Profile::Line& line : location.lines) {
      std::string& text = frames.emplace_back(profile.FunctionName(line));
      const std::string& file = profile.strings[profile.functions[line.function].file];
      if (!file.empty() || line.number != 0) {
        text += fmt::format(" {}:{}", BaseName(file), line.number);
      }
      if (location.mapping == Profile::kNoMapping) continue;
      text += " ";
      text += BaseName(profile.strings[profile.mappings[location.mapping].path]);
    }
  }
  std::ranges::reverse(frames);
  return frames;
}

std::string DescribeLabels(const Result::Labels& labels) {
  std::string text;
  for (const auto& [key, value] : labels) text += fmt::format(" {}={}", key, ToPrintable(value));
  return text;
}

// A type that some other runtime brings must not change every case's text.
std::vector<size_t> UsedTypes(const Profile& profile) {
  std::vector<size_t> used;
  for (size_t type = 0; type < profile.types.size(); ++type) {
    const auto has_value = [&](const Profile::Sample& sample) { return sample.values[type] != 0; };
    if (std::ranges::any_of(profile.samples, has_value)) used.push_back(type);
  }
  return used;
}

std::string DescribeSamples(const Profile& profile, const std::vector<size_t>& types) {
  std::map<Frames, std::map<std::string, std::vector<int64_t>>> sums;
  for (const Profile::Sample& sample : profile.samples) {
    Result::Labels labels;
    for (const Profile::Label& label : profile.label_sets[sample.labels]) {
      labels[profile.strings[label.key]] = profile.LabelValue(label);
    }
    std::vector<int64_t>& sum =
        sums[DescribeFrames(profile, profile.stacks[sample.stack])][DescribeLabels(labels)];
    sum.resize(types.size());
    for (size_t i = 0; i < sum.size(); ++i) sum[i] += sample.values[types[i]];
  }
  std::string text;
  Frames above;
  for (const auto& [frames, samples] : sums) {
    for (size_t depth = std::ranges::mismatch(frames, above).in1 - frames.begin();
         depth < frames.size(); ++depth) {
      text += fmt::format("{} {}\n", depth, frames[depth]);
    }
    for (const auto& [labels, values] : samples) {
      text += fmt::format("= {}{}\n", fmt::join(values, " "), labels);
    }
    above = frames;
  }
  return text;
}

}  // namespace

std::string Describe(const Result& result) {
  const Profile& profile = result.profile;
  std::string text = fmt::format("start {}, duration {}, period {}\n", profile.start_unix_ns,
                                 profile.duration_ns, profile.period);
  const std::vector<size_t> types = UsedTypes(profile);
  for (const size_t type : types) {
    text += fmt::format("type {} {}\n", profile.types[type].name, profile.types[type].unit);
  }
  Frames sorted;
  for (const Frames& comments : {profile.comments, DescribeOmissions(profile.omissions)}) {
    for (const std::string& comment : comments) sorted.push_back("comment " + comment);
  }
  for (const Profile::Mapping& mapping : profile.mappings) {
    if (mapping.build_id == 0) continue;
    sorted.push_back(fmt::format("mapping {} {}", profile.strings[mapping.path],
                                 profile.strings[mapping.build_id]));
  }
  std::ranges::sort(sorted);
  for (const std::string& line : sorted) text += line + "\n";
  for (const auto& [reason, count] : result.losses) {
    text += fmt::format("loss {} {}\n", reason, count);
  }
  for (const auto& [labels, readings] : result.usage) {
    for (const auto& [metric, values] : readings) {
      text +=
          fmt::format("usage{} {} [{}]\n", DescribeLabels(labels), metric, fmt::join(values, " "));
    }
  }
  return text + DescribeSamples(profile, types);
}

}  // namespace everflame::replay
