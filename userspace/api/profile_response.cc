#include "userspace/api/profile_response.h"

#include "userspace/api/history_routes.h"
#include "userspace/profile/codec/folded.h"
#include "userspace/render/html.h"
#include "userspace/render/speedscope.h"

namespace everflame {

absl::StatusOr<View> ViewParameters(const HttpRequest& request) {
  View view{.type = request.Parameter("type"),
            .site = request.Parameter("site"),
            .callees_of = request.Parameter("callees_of"),
            .callers_of = request.Parameter("callers_of")};
  ASSIGN_OR_RETURN(view.by, LabelListParameter(request, "by"));
  return view;
}

HttpResponse ProfileResponse(const Profile& profile, Format format, std::string_view title) {
  HttpResponse response{.content_type = std::string(ContentType(format))};
  if (format == Format::kFolded) {
    response.parts = FoldedParts(profile);
  } else if (format == Format::kSpeedscope) {
    response.parts = SpeedscopeParts(profile, title);
  } else {
    response.body = Render(profile, format, title);
  }
  return response;
}

HttpResponse PageResponse(const Profile& profile, const Report& report, std::string_view title) {
  return {.body = RenderHtml(profile, report, title),
          .content_type = std::string(ContentType(Format::kHtml))};
}

absl::StatusOr<HttpResponse> ViewResponse(const Profile& whole, const View& view, Format format,
                                          std::string_view title) {
  ASSIGN_OR_RETURN(Profile profile, ApplyView(whole, view));
  if (format != Format::kWeb) NoteSelection(view.selector, profile);  // The UI shows its selector.
  if (format != Format::kHtml) return ProfileResponse(profile, format, title);
  return PageResponse(profile, MakeReport(whole, view.selector), title);
}

}  // namespace everflame
