#include "userspace/api/ui_routes.h"

#include <absl/strings/escaping.h>
#include <absl/time/time.h>

#include "userspace/base/clock.h"
#include "userspace/net/sha256.h"
#include "userspace/render/html.h"

namespace everflame {
namespace {

std::string Base64OfSha256(std::string_view text) { return absl::Base64Escape(Sha256(text)); }

HttpResponse UiResponse() {
  WebPage page = RenderWebUi();
  const std::string policy = fmt::format(
      "default-src 'none'; script-src 'sha256-{}'; style-src 'sha256-{}'; img-src data:; "
      "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
      "require-trusted-types-for 'script'",
      Base64OfSha256(page.script), Base64OfSha256(page.style));
  const std::string tag = fmt::format("\"{}\"", Base64OfSha256(page.html));
  return {.body = std::move(page.html),
          .content_type = "text/html; charset=utf-8",
          .headers = {{"Content-Security-Policy", policy},
                      {"Referrer-Policy", "no-referrer"},
                      {"Cache-Control", "no-cache"},
                      {"ETag", "W/" + tag}}};  // Weak, since the body may be compressed.
}

}  // namespace

void AddUiRoutes(HttpServer& server) {
  server.GetPublic("/", [page = UiResponse()](const HttpRequest& request) {
    HttpResponse response = page;
    // The UI counts "now" by the agent's clock, from which a laptop's can be minutes away.
    response.headers["Date"] = absl::FormatTime("%a, %d %b %Y %H:%M:%S GMT",
                                                absl::FromUnixNanos(UnixNs()), absl::UTCTimeZone());
    if (request.Header("If-None-Match").find(page.headers.at("ETag")) != std::string::npos) {
      response.status = 304;
      response.body.clear();
    }
    return response;
  });
}

}  // namespace everflame
