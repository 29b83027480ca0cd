#include "userspace/net/url.h"

#include <absl/strings/ascii.h>
#include <curl/curl.h>

#include <algorithm>
#include <memory>
#include <new>

namespace everflame {

absl::StatusOr<Url> Url::Parse(std::string_view text) {
  if (!text.starts_with("http://") && !text.starts_with("https://")) {
    return InvalidInput("a URL must start with http:// or https://");
  }
  const std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> parsed(curl_url(), curl_url_cleanup);
  const CURLUcode code = curl_url_set(parsed.get(), CURLUPART_URL, std::string(text).c_str(), 0);
  if (code != CURLUE_OK) return InvalidInput("not a URL: {}", curl_url_strerror(code));

  bool is_decodable = true;
  const auto part = [&](CURLUPart which, unsigned flags = 0) {
    char* value = nullptr;
    if (curl_url_get(parsed.get(), which, &value, flags) == CURLUE_URLDECODE) is_decodable = false;
    const std::unique_ptr<char, decltype(&curl_free)> owner(value, curl_free);
    return std::string(value == nullptr ? "" : value);
  };
  Url url{.origin = part(CURLUPART_SCHEME) + "://" + part(CURLUPART_HOST),
          .path = part(CURLUPART_PATH),
          .query = part(CURLUPART_QUERY)};
  if (const std::string zone = part(CURLUPART_ZONEID); !zone.empty()) {
    const auto is_plain = [](char c) {
      return absl::ascii_isalnum(c) || c == '-' || c == '.' || c == '_' || c == '~';
    };
    if (!std::ranges::all_of(zone, is_plain)) {
      return InvalidInput("not a URL: an IPv6 zone is the name or number of an interface");
    }
    url.origin.insert(url.origin.size() - 1, "%25" + zone);  // Within the brackets.
  }
  if (const std::string port = part(CURLUPART_PORT); !port.empty()) url.origin += ":" + port;
  if (url.path == "/") url.path.clear();
  url.credentials =
      part(CURLUPART_USER, CURLU_URLDECODE) + ":" + part(CURLUPART_PASSWORD, CURLU_URLDECODE);
  if (!is_decodable) {
    return InvalidInput("a URL's user and password cannot hold control characters; write % as %25");
  }
  if (url.credentials == ":") url.credentials.clear();
  return url;
}

std::string EscapeForQuery(std::string_view text) {
  std::string escaped;
  for (const unsigned char letter : text) {
    const bool is_plain = absl::ascii_isalnum(letter) || letter == '-' || letter == '.';
    escaped +=
        is_plain ? std::string(1, static_cast<char>(letter)) : fmt::format("%{:02X}", letter);
  }
  return escaped;
}

std::string UnescapeUrlPart(std::string_view text) {
  int size = 0;
  const std::unique_ptr<char, decltype(&curl_free)> plain(
      curl_easy_unescape(nullptr, std::string(text).c_str(), static_cast<int>(text.size()), &size),
      curl_free);
  if (!plain) throw std::bad_alloc();
  return {plain.get(), static_cast<size_t>(size)};
}

}  // namespace everflame
