#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "userspace/profile/profile.h"

namespace re2 {
class RE2;
}

namespace everflame {

// Conditions on labels, as in PromQL: {process="java", thread=~"worker-.*"}. A pattern must match
// the whole value, and a missing label is empty. In a thread's name, a star stands for a number, as
// it does in the name of a pool. The default selector matches everything.
class Selector {
 public:
  static constexpr size_t kMaxBytes = 4096;
  static constexpr size_t kMaxMatchers = 32;

  struct Matcher {
    std::string label;
    std::string value;
    bool negated = false;
    std::shared_ptr<const re2::RE2> pattern;  // Null for = and !=.

    bool Matches(std::string_view text) const;
    std::string ToString() const;
  };

  // The braces are optional.
  static absl::StatusOr<Selector> Parse(std::string_view text);

  // `value_of` gives the value of the label with that name, or an empty string.
  bool Matches(absl::FunctionRef<std::string(std::string_view)> value_of) const;
  bool Matches(const Profile& profile, const Profile::Sample& sample) const;
  // The response for each of the profile's label sets: quicker than asking for each sample.
  std::vector<bool> MatchLabelSets(const Profile& profile) const;

  // Makes it match only what `other` matches too.
  void Add(const Selector& other);

  // The conditions that take or leave a process as a whole, and the others. Before a profile is at
  // hand, the labels that only it declares pass for the first kind.
  Selector OfProcesses(std::span<const Profile::LabelType> declared = {}) const;
  Selector WithinProcesses(std::span<const Profile::LabelType> declared = {}) const;

  // Text that parses to this. Empty if the selector is.
  std::string ToString() const;
  bool empty() const { return matchers_.empty(); }
  const std::vector<Matcher>& matchers() const { return matchers_; }

 private:
  std::vector<Matcher> matchers_;
};

// Notes that `profile` holds only what `selector` chose, if that is a part of some process's time.
// Whoever reads the file later cannot tell otherwise.
void NoteSelection(const Selector& selector, Profile& profile);

}  // namespace everflame
