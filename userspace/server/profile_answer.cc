#include "userspace/server/profile_answer.h"

#include "userspace/profile/folded.h"
#include "userspace/render/speedscope.h"

namespace everflame {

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
