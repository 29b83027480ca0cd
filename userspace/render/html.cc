#include "userspace/render/html.h"

#include <absl/strings/str_replace.h>

#include <set>

#include "userspace/base/text.h"
#include "userspace/render/web_assets.h"
#include "userspace/render/web_profile.h"

namespace everflame {
namespace {

// Joins JavaScript modules into one, by putting each in the place of its first import. For that,
// an import is one line that renames nothing, and top-level names differ between modules.
void AppendModule(std::string_view name, std::set<std::string_view>& seen, std::string& script) {
  if (!seen.insert(name).second) return;
  for (std::string_view source = WebAsset(name); !source.empty();) {
    const std::string_view line = TakeUntil(source, '\n');
    if (line.starts_with("import ")) {
      std::string_view file = BaseName(line);
      AppendModule(TakeUntil(file, '\''), seen, script);
    } else {
      script.append(line).push_back('\n');
    }
  }
}

std::string EscapeHtml(std::string_view text) {
  return absl::StrReplaceAll(ToPrintable(text), {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}});
}

}  // namespace

std::string RenderHtml(const Profile& profile, std::string_view title) {
  std::set<std::string_view> seen;
  std::string script;
  AppendModule("page.js", seen, script);
  const std::string style = std::string(WebAsset("page.css")).append(WebAsset("flame_graph.css"));
  // In one pass, so that a placeholder inside a name stays as it is.
  return absl::StrReplaceAll(AbslView(WebAsset("page.html")),
                             {{"{{title}}", EscapeHtml(title)},
                              {"{{style}}", style},
                              {"{{profile}}", EncodeWebProfile(profile, title)},
                              {"{{script}}", script}});
}

}  // namespace everflame
