#include "userspace/api/profile_response.h"

#include "userspace/api/history_routes.h"
#include "userspace/profile/codec/folded.h"
#include "userspace/render/speedscope.h"
#include "userspace/render/trace_events.h"

namespace everflame {

absl::StatusOr<View> ViewParameters(const HttpRequest& request) {
  View view{.type = request.Parameter("type"),
            .site = request.Parameter("site"),
            .callees_of = request.Parameter("callees_of"),
            .callers_of = request.Parameter("callers_of")};
  ASSIGN_OR_RETURN(view.by, LabelListParameter(request, "by"));
  return view;
}

HttpResponse ProfileResponse(const Profile& profile, Format format, std::string_view title,
                             const std::function<Report()>& report) {
  HttpResponse response{.content_type = std::string(ContentType(format))};
  if (format == Format::kFolded) {
    response.parts = FoldedParts(profile);
  } else if (format == Format::kSpeedscope) {
    response.parts = SpeedscopeParts(profile, title);
  } else if (format == Format::kTrace) {
    response.parts = TraceEventParts(profile);
  } else {
    response.body = Render(profile, format, title, report);
  }
  return response;
}

absl::StatusOr<HttpResponse> ViewResponse(const Profile& whole, const View& view, Format format,
                                          std::string_view title) {
  RETURN_IF_ERROR(CheckFormat(format, whole));
  // The UI shows its selector.
  ASSIGN_OR_RETURN(const ShownProfile shown, ShowView(whole, view, format != Format::kWeb));
  return ProfileResponse(shown.profile, format, title, shown.report);
}

}  // namespace everflame
