#include "userspace/render/json_text.h"

#include <absl/strings/str_replace.h>

#include <nlohmann/json.hpp>

namespace everflame {
namespace {

std::string DumpWithoutMarkup(const nlohmann::json& value) {
  const std::string json = value.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  return absl::StrReplaceAll(json, {{"<", "\\u003c"}});
}

}  // namespace

std::string JsonString(std::string_view text) { return DumpWithoutMarkup(text); }

std::string JsonStrings(const std::vector<std::string>& texts) { return DumpWithoutMarkup(texts); }

}  // namespace everflame
