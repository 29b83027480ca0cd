#include "userspace/server/profile_answer.h"

#include "userspace/profile/folded.h"
#include "userspace/render/speedscope.h"
#include "userspace/server/history_routes.h"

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

}  // namespace everflame
