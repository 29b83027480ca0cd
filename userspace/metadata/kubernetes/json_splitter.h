#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace everflame {

// Cuts the objects at one depth out of a stream of JSON, so that only one is ever in memory, and
// so that one which is too large costs none of the others.
class JsonSplitter {
 public:
  static constexpr size_t kMaxObjectBytes = size_t{4} << 20;  // etcd holds 1.5 MiB by default.

  // Depth 0 suits a watch, and 2 the items of a list. An object over the limit comes as empty text.
  JsonSplitter(int depth, std::function<void(std::string_view)> on_object)
      : wanted_depth_(depth), on_object_(std::move(on_object)) {}

  void Feed(std::string_view bytes);

  // The start of what was around the objects, with a 0 in place of each.
  const std::string& rest() const { return rest_; }

 private:
  void FollowNesting(char letter);

  const int64_t wanted_depth_;
  const std::function<void(std::string_view)> on_object_;
  int64_t depth_ = 0;
  bool in_string_ = false;
  bool after_backslash_ = false;
  std::string object_;
  std::string rest_;
};

}  // namespace everflame
