#include "userspace/metadata/kubernetes/json_splitter.h"

#include <utility>

namespace everflame {

void JsonSplitter::FollowNesting(char letter) {
  if (std::exchange(after_backslash_, false)) return;
  if (letter == '"') {
    in_string_ = !in_string_;
  } else if (in_string_) {
    after_backslash_ = letter == '\\';
  } else if (letter == '{' || letter == '[') {
    ++depth_;
  } else if (letter == '}' || letter == ']') {
    --depth_;
  }
}

void JsonSplitter::Feed(std::string_view bytes) {
  for (const char letter : bytes) {
    const bool opens = letter == '{' && !in_string_ && depth_ == wanted_depth_;
    FollowNesting(letter);
    const bool in_object = opens || !object_.empty();
    std::string& part = in_object ? object_ : rest_;
    if (part.size() <= kMaxObjectBytes) part += letter;
    if (!in_object || depth_ != wanted_depth_) continue;
    const std::string object = std::exchange(object_, {});
    if (rest_.size() <= kMaxObjectBytes) rest_ += '0';
    on_object_(object.size() > kMaxObjectBytes ? std::string_view() : object);
  }
}

}  // namespace everflame
