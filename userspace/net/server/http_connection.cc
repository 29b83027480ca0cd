#include "userspace/net/server/http_connection.h"

#include <spdlog/spdlog.h>

#include "userspace/base/text.h"
#include "userspace/net/server/http_limits.h"
#include "userspace/net/server/http_reader.h"
#include "userspace/net/server/http_writer.h"

namespace everflame {
namespace {

// Makes the first parts too, so that an early failure still gets its own status.
HttpResponse RunHandler(const HttpHandler& handler, const HttpRequest& request) {
  try {
    HttpResponse response = handler(request);
    if (response.parts && !AppendParts(response.parts, response.body, kHttpChunkBytes)) {
      response.parts = nullptr;
    }
    return response;
  } catch (const std::exception& error) {
    spdlog::error("{} failed: {}", ToPrintable(request.path), ToPrintable(error.what()));
    return ErrorFor(request.path, 500, "the agent failed at this request; its log says why");
  }
}

HttpResponse ReadAndHandle(HttpReader& reader, HttpRequest& request,
                           const HttpConnectionHooks& hooks) {
  if (std::optional<HttpResponse> refusal = reader.ReadHead(request)) return *std::move(refusal);
  Admission admission = hooks.admit(request);
  if (auto* refusal = std::get_if<HttpResponse>(&admission)) return std::move(*refusal);
  if (request.method == "POST") {
    if (std::optional<HttpResponse> refusal = reader.ReadBody(request)) return *std::move(refusal);
  }
  return RunHandler(std::get<HttpHandler>(admission), request);
}

// Returns whether the connection can serve another.
bool ServeRequest(ClientStream& stream, HttpReader& reader, const HttpConnectionHooks& hooks) {
  HttpRequest request{.client_gone = [&stream] { return stream.PeerHasLeft(); }};
  HttpResponse response = ReadAndHandle(reader, request, hooks);
  response.headers["X-Content-Type-Options"] = "nosniff";
  hooks.amend(response);
  const ResponseForm form{
      .head_only = request.method == "HEAD",
      // Compressing a full node's metrics would take several times as long as the scrape.
      .may_gzip = hooks.compress && request.path != "/metrics" &&
                  request.Header("Accept-Encoding").find("gzip") != std::string::npos,
      .may_chunk = reader.ClientKnowsChunks(),
      .keep_alive = reader.AllowsAnotherRequest()};
  return WriteHttpResponse(stream, std::move(response), form) && form.keep_alive;
}

}  // namespace

void ServeHttpConnection(ClientStream& stream, const HttpConnectionHooks& hooks) {
  try {
    HttpReader reader(stream);
    for (bool open = true; open && reader.AwaitRequest(); hooks.responded()) {
      open = ServeRequest(stream, reader, hooks);
    }
  } catch (const std::exception& error) {
    spdlog::error("a connection failed: {}", ToPrintable(error.what()));
    hooks.responded();
  }
  stream.FinishGently();
}

}  // namespace everflame
