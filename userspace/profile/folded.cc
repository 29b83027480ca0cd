#include "userspace/profile/folded.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "userspace/base/status.h"
#include "userspace/base/text.h"
#include "userspace/profile/builder.h"
#include "userspace/profile/call_paths.h"
#include "userspace/profile/input_limits.h"
#include "userspace/profile/names.h"

namespace everflame {
namespace {

constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";

// The format has no escapes, and its text often goes to a terminal.
std::string FoldedName(std::string_view name) {
  std::string folded = ToPrintable(Trim(name));
  std::replace(folded.begin(), folded.end(), ';', ':');
  return folded.empty() ? "[unknown]" : folded;
}

using WeightedPath = std::pair<CallPath, int64_t>;

// Distinct and sorted.
std::vector<WeightedPath> SumByPath(const Profile& profile, const FunctionNames& function_names) {
  std::vector<CallPath> paths = ExpandStacks(profile, [&](const auto&, const Profile::Line& line) {
    return function_names.by_function[line.function];
  });
  std::vector<WeightedPath> all;
  all.reserve(paths.size());
  for (CallPath& path : paths) all.emplace_back(std::move(path), 0);
  for (const Profile::Sample& sample : profile.samples) {
    int64_t& sum = all[sample.stack].second;
    sum = SaturatingAdd(sum, std::max<int64_t>(sample.values[profile.default_type], 0));
  }
  std::sort(all.begin(), all.end());

  std::vector<WeightedPath> distinct;
  for (WeightedPath& each : all) {
    if (!distinct.empty() && distinct.back().first == each.first) {
      distinct.back().second = SaturatingAdd(distinct.back().second, each.second);
    } else {
      distinct.push_back(std::move(each));
    }
  }
  return distinct;
}

class FoldedDecoder {
 public:
  absl::Status AddLine(std::string_view line) {
    if (line.starts_with(kByteOrderMark)) line.remove_prefix(kByteOrderMark.size());
    line = Trim(line);
    if (line.empty()) return absl::OkStatus();
    const size_t blank = line.find_last_of(" \t");
    const std::string_view word = line.substr(blank + 1);
    const std::optional<int64_t> count = ParseInteger<int64_t>(word);
    if (blank == std::string_view::npos || !count || *count < 0) {
      // A name may start with '#' as well, so a comment is only what is not a stack.
      if (line.starts_with('#')) return absl::OkStatus();
      return InvalidInput(
          "ends in \"{}\", but folded text has a stack, a space and a whole count on each line, "
          "like \"main;work 12\"",
          ToPrintable(word.substr(0, 40)));
    }
    return AddSample(line.substr(0, blank), *count);
  }

  Profile Build() && { return std::move(builder_).Build(); }

 private:
  absl::Status AddSample(std::string_view frames, int64_t count) {
    stack_.clear();
    while (!frames.empty()) {
      const std::string_view name = Trim(TakeUntil(frames, ';'));
      if (!name.empty()) stack_.push_back(AddFrame(name));
      if (stack_.size() > kMaxStackFrames) {
        return InvalidInput("passes the limit of {} frames in one stack", kMaxStackFrames);
      }
    }
    std::reverse(stack_.begin(), stack_.end());
    builder_.AddSample(builder_.AddStack(stack_), no_labels_, {&count, 1});
    const Profile& profile = builder_.profile();
    if (std::max(profile.samples.size(), profile.locations.size()) > kMaxProfileRows) {
      return InvalidInput("passes the limit of {} distinct stacks or names", kMaxProfileRows);
    }
    return absl::OkStatus();
  }

  // All strings are names, so a new string is a new location, and a known one needs no more
  // lookups.
  Profile::Id AddFrame(std::string_view name) {
    const Profile::StringId string = builder_.AddString(name);
    if (string == locations_by_name_.size()) {
      locations_by_name_.push_back(builder_.AddNamedLocation(name));
    }
    return locations_by_name_[string];
  }

  std::vector<Profile::Id> locations_by_name_{0};
  ProfileBuilder builder_{{Profile::ValueType{std::string(names::kSamples), "count"}}};
  Profile::Id no_labels_ = builder_.AddLabels({});
  Profile::Stack stack_;
};

}  // namespace

TextParts FoldedParts(const Profile& profile) {
  if (profile.types.empty()) return [](std::string&) { return false; };
  const bool in_ns = profile.types[profile.default_type].unit == "nanoseconds";
  FunctionNames function_names = SortFunctionNames(profile, FoldedName);
  std::vector<WeightedPath> paths = SumByPath(profile, function_names);
  return [in_ns, spelt = std::move(function_names.sorted), paths = std::move(paths),
          next = size_t{0}](std::string& text) mutable {
    if (next == paths.size()) return false;
    const auto& [path, sum] = paths[next++];
    const int64_t value = in_ns ? SaturatingAdd(sum, 500) / 1000 : sum;
    if (value == 0) return true;
    if (path.empty()) text += "[no stack];";
    for (const uint32_t name : path) text.append(spelt[name]).push_back(';');
    text.back() = ' ';
    text.append(std::to_string(value)).push_back('\n');
    return true;
  };
}

std::string EncodeFolded(const Profile& profile) { return JoinParts(FoldedParts(profile)); }

absl::StatusOr<Profile> DecodeFolded(std::string_view text) {
  const char line_end = text.find('\n') != std::string_view::npos ? '\n' : '\r';
  FoldedDecoder decoder;
  for (size_t number = 1; !text.empty(); ++number) {
    const absl::Status status = decoder.AddLine(TakeUntil(text, line_end));
    if (!status.ok()) return InvalidInput("line {} {}", number, Message(status));
  }
  return std::move(decoder).Build();
}

}  // namespace everflame
