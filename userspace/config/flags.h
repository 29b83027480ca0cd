#pragma once

#include <optional>
#include <string>
#include <vector>

#include "userspace/base/status.h"
#include "userspace/collector/session/session_options.h"
#include "userspace/profile/view/view.h"

namespace everflame {

// Groups of options that several commands share, as the user wrote them.

struct TargetFlags {
  std::vector<std::string> pids;
  std::optional<std::string> cgroup;
  bool all = false;
  bool children = false;
};

struct SamplingFlags {
  int frequency_hz = 99;
  std::vector<std::string> events = {"cpu", "offcpu"};
  std::vector<std::string> cpus;  // Each a list such as "0-3,6".
  bool no_jvm_probes = false;
  int max_depth = 1024;
  std::string max_dwarf = "512MiB";
  std::vector<std::string> labels;
};

struct ViewFlags {
  std::string type;
  std::string selector;
  std::vector<std::string> by;
  bool lines = false;
};

struct OutputFlags {
  std::vector<std::string> paths;
  std::optional<std::string> user;
};

// Nothing if no target was given.
absl::StatusOr<std::optional<Target>> ParseTarget(const TargetFlags& flags);
std::string TitleOf(const Target& target);
absl::StatusOr<SessionOptions> ParseSampling(const SamplingFlags& flags);
// `option` is what the user called the list.
absl::Status CheckEvents(std::string_view option, const std::vector<std::string>& events);
// Switches on just what these events need.
void SetEvents(const std::vector<std::string>& events, SessionOptions& options);

absl::StatusOr<View> ParseView(const ViewFlags& flags);
// The value of -d. Nothing if it is empty.
absl::StatusOr<std::optional<int64_t>> ParseRunLength(const std::string& text);
// Gives the view's type its full name, and refuses one that the session will not have.
absl::Status ResolveSampledType(const SessionOptions& session, View& view);

// Puts the option's name in front of an error.
template <typename T>
absl::StatusOr<T> ForOption(std::string_view option, absl::StatusOr<T> result) {
  if (result.ok()) return result;
  return InvalidInput("{}: {}", option, Message(result.status()));
}

}  // namespace everflame
