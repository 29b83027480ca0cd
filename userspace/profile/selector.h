#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "userspace/profile/profile.h"

namespace re2 {
class RE2;
}

namespace everflame {

// Conditions on labels, as in PromQL: {process="java", thread=~"worker-.*"}. A pattern must match
// the whole value, and a missing label is empty. The default selector matches everything.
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
  };

  // The braces are optional.
  static absl::StatusOr<Selector> Parse(std::string_view text);

  // `value_of` gives the value of the label with that name, or an empty string.
  bool Matches(absl::FunctionRef<std::string(std::string_view)> value_of) const;
  bool Matches(const Profile& profile, const Profile::Sample& sample) const;
  // The answer for each of the profile's label sets: quicker than asking for each sample.
  std::vector<bool> MatchLabelSets(const Profile& profile) const;

  bool empty() const { return matchers_.empty(); }
  const std::vector<Matcher>& matchers() const { return matchers_; }

 private:
  std::vector<Matcher> matchers_;
};

}  // namespace everflame
