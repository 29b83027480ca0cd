#include "userspace/render/web_assets.h"

#include <utility>

namespace everflame {

std::string_view WebAsset(std::string_view name) {
  static constexpr std::pair<std::string_view, std::string_view> kAssets[] = {
#include "web_assets.inc"
  };
  for (const auto& [file, content] : kAssets) {
    if (file == name) return content;
  }
  return {};
}

}  // namespace everflame
