#include "userspace/base/json_writer.h"

#include "userspace/base/json_text.h"

namespace everflame {

JsonWriter& JsonWriter::Raw(std::string_view json) {
  if (std::exchange(needs_comma_, true)) text_ += ',';
  text_ += json;
  return *this;
}

JsonWriter& JsonWriter::String(std::string_view text) {
  return Raw(charset_ == Charset::kAscii ? AsciiJsonString(text) : JsonString(text));
}

JsonWriter& JsonWriter::Key(std::string_view key) {
  String(key).text_ += ':';
  needs_comma_ = false;
  return *this;
}

JsonWriter& JsonWriter::Open(char opening, char closing) {
  Raw({&opening, 1});
  closings_ += closing;
  needs_comma_ = false;
  return *this;
}

JsonWriter& JsonWriter::End() {
  text_ += closings_.back();
  closings_.pop_back();
  needs_comma_ = true;
  return *this;
}

}  // namespace everflame
