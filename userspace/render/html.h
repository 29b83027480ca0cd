#pragma once

#include <string>
#include <string_view>

#include "userspace/analysis/report/report.h"
#include "userspace/profile/profile.h"

namespace everflame {

// The flame graph, the threads and the findings in one page that makes no requests, so that it can
// be mailed.
std::string RenderHtml(const Profile& profile, const Report& report, std::string_view title);

// Such a page for a comparison. `pair` has two types: before and after. `diff_json` is
// RenderDiffJson's.
std::string RenderDiffHtml(const Profile& pair, std::string_view diff_json, std::string_view title);

struct WebPage {
  std::string html;
  // The contents of its only script and style elements, for a Content-Security-Policy.
  std::string script;
  std::string style;
};

// The agent's web UI, which asks the API for its data.
WebPage RenderWebUi();

}  // namespace everflame
