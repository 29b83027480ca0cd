#include "userspace/render/format.h"

#include <absl/strings/match.h>

#include <utility>

#include "userspace/analysis/report/lines.h"
#include "userspace/base/status.h"
#include "userspace/base/text.h"
#include "userspace/profile/codec/folded.h"
#include "userspace/profile/codec/pprof.h"
#include "userspace/profile/time/cut.h"
#include "userspace/render/html.h"
#include "userspace/render/speedscope.h"
#include "userspace/render/trace_events.h"
#include "userspace/render/web_profile.h"

namespace everflame {

absl::StatusOr<Format> FormatOfPath(std::string_view path) {
  static constexpr std::pair<const char*, Format> kExtensions[] = {
      {".pb.gz", Format::kPprof},
      {".pprof", Format::kPprof},
      {".html", Format::kHtml},
      {".folded", Format::kFolded},
      {".speedscope.json", Format::kSpeedscope},
      {".trace.json", Format::kTrace},
  };
  if (IsStandardOutput(path)) return Format::kFolded;
  for (const auto& [extension, format] : kExtensions) {
    if (absl::EndsWithIgnoreCase(AbslView(path), extension)) return format;
  }
  return InvalidInput(
      "cannot tell the format of \"{}\"; end it in .html, .pb.gz, .pprof, .folded, "
      ".speedscope.json or .trace.json",
      ToPrintable(path));
}

absl::StatusOr<Format> FormatOfName(std::string_view name) {
  if (name == "pprof") return Format::kPprof;
  if (name == "folded") return Format::kFolded;
  if (name == "speedscope") return Format::kSpeedscope;
  if (name == "trace") return Format::kTrace;
  if (name == "html") return Format::kHtml;
  if (name == "web") return Format::kWeb;
  return InvalidInput("there is no format \"{}\"; use pprof, folded, html, speedscope or trace",
                      ToPrintable(name));
}

std::string_view ContentType(Format format) {
  switch (format) {
    case Format::kFolded:
      return "text/plain; charset=utf-8";
    case Format::kSpeedscope:
    case Format::kTrace:
    case Format::kWeb:
      return "application/json";
    case Format::kHtml:
      return "text/html; charset=utf-8";
    case Format::kPprof:
      break;
  }
  return "application/octet-stream";
}

absl::Status CheckFormat(Format format, const Profile& profile) {
  const absl::Status status =
      format == Format::kTrace ? CheckHasAllMoments(profile) : absl::OkStatus();
  return status.ok() ? status : InvalidInput("cannot make a trace: {}", Message(status));
}

absl::StatusOr<ShownProfile> ShowView(const Profile& whole, const View& view, bool note_selection) {
  ShownProfile shown;
  ASSIGN_OR_RETURN(shown.profile, ApplyView(whole, view));
  if (note_selection) NoteSelection(view.selector, shown.profile);
  if (view.lines || !view.selector.empty() || shown.profile.omissions != whole.omissions) {
    shown.report = [&whole, selector = view.selector,
                    make = view.lines ? MakeReportWithLines : MakeReport] {
      return make(whole, selector);
    };
  }
  return shown;
}

std::string Render(const Profile& profile, Format format, std::string_view title,
                   const std::function<Report()>& report) {
  switch (format) {
    case Format::kFolded:
      return EncodeFolded(profile);
    case Format::kSpeedscope:
      return RenderSpeedscope(profile, title);
    case Format::kTrace:
      return RenderTraceEvents(profile);
    case Format::kHtml:
      return RenderHtml(profile, report ? report() : MakeReport(profile), title);
    case Format::kWeb:
      return EncodeWebProfile(profile, title);
    case Format::kPprof:
      break;
  }
  return EncodePprof(profile);
}

}  // namespace everflame
