#include "userspace/render/html.h"

#include <absl/strings/str_replace.h>

#include <set>

#include "userspace/base/text.h"
#include "userspace/render/report_json.h"
#include "userspace/render/schema_json.h"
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

struct PageContent {
  std::string_view title;
  std::string_view profile = "null";
  std::string_view report = "null";
  std::string_view diff = "null";
  bool live = false;
};

WebPage AssemblePage(const PageContent& content) {
  WebPage page;
  std::set<std::string_view> seen;
  AppendModule(content.live ? "app.js" : "page.js", seen, page.script);
  page.style = std::string(WebAsset("page.css")).append(WebAsset("views.css"));
  if (content.live) page.style.append(WebAsset("app.css"));
  page.style.append(WebAsset("phone.css"));
  // In one pass, so that a placeholder inside a name stays as it is.
  page.html = absl::StrReplaceAll(AbslView(WebAsset("page.html")),
                                  {{"{{title}}", EscapeHtml(content.title)},
                                   {"{{connect}}", content.live ? "'self'" : "'none'"},
                                   {"{{style}}", page.style},
                                   {"{{schema}}", SchemaJson()},
                                   {"{{profile}}", AbslView(content.profile)},
                                   {"{{report}}", AbslView(content.report)},
                                   {"{{diff}}", AbslView(content.diff)},
                                   {"{{script}}", page.script}});
  return page;
}

}  // namespace

std::string RenderHtml(const Profile& profile, const Report& report, std::string_view title) {
  return AssemblePage({.title = title,
                       .profile = EncodeWebProfile(profile, title),
                       .report = ReportJson(report)})
      .html;
}

std::string RenderDiffHtml(const Profile& pair, std::string_view diff_json,
                           std::string_view title) {
  return AssemblePage({.title = title, .profile = EncodeWebProfile(pair, title), .diff = diff_json})
      .html;
}

WebPage RenderWebUi() { return AssemblePage({.title = "Everflame", .live = true}); }

}  // namespace everflame
