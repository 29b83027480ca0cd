#pragma once

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <map>
#include <random>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "userspace/base/status.h"
#include "userspace/base/text.h"
#include "userspace/profile/builder.h"

namespace everflame {

struct TestSample {
  std::string stack;  // Root first, joined by ';'. "name@path" puts a frame in a mapping.
  std::vector<int64_t> values;
  std::map<std::string, std::string> labels;  // Digits make a numeric label.
};

inline std::vector<Profile::ValueType> CpuAndOffCpu() {
  return {{"cpu", "nanoseconds"}, {"offcpu", "nanoseconds"}};
}

inline Profile MakeProfile(const std::vector<TestSample>& samples,
                           std::vector<Profile::ValueType> types = CpuAndOffCpu()) {
  ProfileBuilder builder(std::move(types));
  for (const TestSample& sample : samples) {
    Profile::Stack stack;
    for (std::string_view frame : Split(sample.stack, ';')) {
      const std::string_view name = TakeUntil(frame, '@');
      const Profile::Id mapping = frame.empty()
                                      ? Profile::kNoMapping
                                      : builder.AddMapping({.path = builder.AddString(frame)});
      stack.insert(stack.begin(), builder.AddNamedLocation(name, mapping));
    }
    Profile::LabelSet labels;
    for (const auto& [key, value] : sample.labels) {
      const std::optional<int64_t> number = ParseInteger<int64_t>(value);
      labels.push_back(
          {builder.AddString(key), number ? 0 : builder.AddString(value), number.value_or(0)});
    }
    builder.AddSample(builder.AddStack(stack), builder.AddLabels(labels), sample.values);
  }
  return std::move(builder).Build();
}

// Uses every table, with names that are awkward in some format. Values are whole microseconds.
inline Profile RandomProfile(uint32_t seed) {
  std::mt19937 random(seed);
  const auto below = [&](size_t limit) { return static_cast<uint32_t>(random() % limit); };
  ProfileBuilder builder(CpuAndOffCpu());
  const auto text = [&] {
    static constexpr const char* kPieces[] = {"a", "b", ";",  "\n", " ", "\"",   "\\",
                                              "é", "#", "12", "\r", "<", "\xff", "\x1b"};
    std::string made = kPieces[below(std::size(kPieces))];
    while (below(2) == 0) made += kPieces[below(std::size(kPieces))];
    return builder.AddString(made);
  };
  std::vector<Profile::Id> locations(1 + below(12));
  for (Profile::Id& id : locations) {
    Profile::Location location{.address = uint64_t{random()} << below(33)};
    if (below(4) != 0)
      location.mapping = builder.AddMapping({text(), text(), 4096, 8192, below(9)});
    do {
      location.lines.push_back(
          {builder.AddFunction({text(), text(), text()}), static_cast<int32_t>(below(999))});
    } while (below(3) == 0);
    id = builder.AddLocation(location);
  }
  for (uint32_t count = 1 + below(30); count > 0; --count) {
    Profile::Stack stack(below(6));
    for (Profile::Id& id : stack) id = locations[below(locations.size())];
    const Profile::Id labels = builder.AddLabels(
        {{builder.AddString("thread"), text()}, {builder.AddString("tid"), 0, below(3)}});
    const int64_t values[] = {int64_t{1000} * (1 + below(99)), int64_t{1000} * below(1 << 30)};
    builder.AddSample(builder.AddStack(stack), labels, values);
  }
  return std::move(builder).Build();
}

// All that the samples say, free of ids and order, so that two profiles can be compared.
inline std::map<std::string, std::vector<int64_t>> Contents(const Profile& profile) {
  const std::vector<std::string>& strings = profile.strings;
  std::map<std::string, std::vector<int64_t>> contents;
  for (const Profile::Sample& sample : profile.samples) {
    std::string key;
    for (const Profile::Id id : profile.stacks.at(sample.stack)) {
      const Profile::Location& location = profile.locations.at(id);
      key += fmt::format("|{:x}", location.address);
      if (location.mapping != Profile::kNoMapping) {
        const auto& [path, build_id, start, limit, offset] = profile.mappings.at(location.mapping);
        key += fmt::format("({},{},{},{},{})", strings.at(path), strings.at(build_id), start, limit,
                           offset);
      }
      for (const Profile::Line& line : location.lines) {
        const auto& [name, system_name, file] = profile.functions.at(line.function);
        key += fmt::format("[{},{},{}:{}]", strings.at(name), strings.at(system_name),
                           strings.at(file), line.number);
      }
    }
    std::set<std::string> labels;
    for (const Profile::Label& label : profile.label_sets.at(sample.labels)) {
      labels.insert(
          fmt::format("{{{}={},{}}}", strings.at(label.key), strings.at(label.text), label.number));
    }
    for (const std::string& label : labels) key += label;
    contents[key].assign(sample.values.begin(), sample.values.end());
  }
  return contents;
}

inline int64_t TotalOf(const Profile& profile, size_t type) {
  int64_t total = 0;
  for (const Profile::Sample& sample : profile.samples) total += sample.values[type];
  return total;
}

// Changes, removes, repeats or cuts off a few bytes.
inline std::string Mutate(std::string bytes, std::mt19937& random) {
  for (size_t count = 1 + random() % 3; count > 0 && !bytes.empty(); --count) {
    const size_t at = random() % bytes.size();
    const size_t choice = random() % 8;
    if (choice == 0) bytes.resize(at);
    if (choice == 1) bytes.erase(at, 1 + random() % 4);
    if (choice == 2) bytes.insert(at, bytes.substr(at, random() % 16));
    if (choice > 2) bytes[at] = static_cast<char>(random());
  }
  return bytes;
}

template <typename T>
std::string ErrorOf(const absl::StatusOr<T>& result) {
  return result.ok() ? "no error" : Message(result.status());
}

}  // namespace everflame
