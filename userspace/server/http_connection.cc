// cpp-httplib parses and writes the messages. Its own sockets and thread pool are not used: they
// put no limit on headers, chunked bodies or slow clients, and refuse descriptors above 1,023.
#include "userspace/server/http_connection.h"

#include <absl/strings/ascii.h>
#include <httplib.h>
#include <spdlog/spdlog.h>

#include "userspace/base/text.h"
#include "userspace/server/http_limits.h"

namespace everflame {
namespace {

class LibraryStream final : public httplib::Stream {
 public:
  explicit LibraryStream(ClientStream& stream) : stream_(stream) {}

  bool is_readable() const override { return true; }
  bool is_writable() const override { return true; }
  ssize_t read(char* out, size_t size) override {
    return static_cast<ssize_t>(stream_.Read({out, size}));
  }
  ssize_t write(const char* bytes, size_t size) override {
    return stream_.Write({bytes, size}) ? static_cast<ssize_t>(size) : -1;
  }
  void get_remote_ip_and_port(std::string&, int&) const override {}
  void get_local_ip_and_port(std::string&, int&) const override {}
  socket_t socket() const override { return INVALID_SOCKET; }

 private:
  ClientStream& stream_;
};

// The library's own parser cuts a value at each '=', and selectors are full of those.
std::map<std::string, std::string> QueryOfTarget(std::string_view target) {
  const auto decode = [](std::string_view text) {
    return httplib::detail::decode_url(std::string(text), /*convert_plus_to_space=*/true);
  };
  std::map<std::string, std::string> query;
  TakeUntil(target, '?');
  for (std::string_view pair : Split(target, '&')) {
    const std::string_view name = TakeUntil(pair, '=');
    query.emplace(decode(name), decode(pair));
  }
  return query;
}

// A proxy might believe the other value, and so disagree on where a request ends or whom it is for.
bool HasConflictingHeaders(const httplib::Headers& headers) {
  for (const char* name : {"Content-Length", "Transfer-Encoding", "Host"}) {
    const auto [first, end] = headers.equal_range(name);
    for (auto each = first; each != end; ++each) {
      if (each->second != first->second) return true;
    }
  }
  return false;
}

class HttpConversation final : httplib::Server {
 public:
  HttpConversation(ClientStream& stream, const HttpConnectionHooks& hooks)
      : stream_(stream), hooks_(hooks) {
    svr_sock_ = 0;  // Never used, but without one the library ends answers in parts at once.
    set_pre_routing_handler([this](const httplib::Request&, httplib::Response& out) {
      if (body_is_unread_ && request_.method == "POST" && IsAdmitted()) {
        return HandlerResponse::Unhandled;
      }
      Answer(out);
      return HandlerResponse::Handled;
    });
    Post("/", [this](const httplib::Request&, httplib::Response& out,
                     const httplib::ContentReader& reader) {
      ReadBody(reader);
      Answer(out);
    });
    set_post_routing_handler(
        [this](const httplib::Request& in, httplib::Response& out) { Finish(in, out); });
  }

  // Whether the connection can serve another request.
  bool ServeOne() {
    request_ = {};
    parsed_ = false;
    closing_ends_answer_ = false;
    stream_.AllowBytes(kMaxHttpHeadBytes);
    LibraryStream adapter(stream_);
    bool client_closes = false;
    const bool written = process_request(adapter, /*close_connection=*/false, client_closes,
                                         [this](httplib::Request& in) { Admit(in); });
    return written && !client_closes && !MustClose();
  }

 private:
  bool IsAdmitted() const { return std::holds_alternative<const HttpHandler*>(admission_); }
  // What follows such a request or answer cannot be told from the next one.
  bool MustClose() const { return !parsed_ || body_is_unread_ || closing_ends_answer_; }

  void Refuse(int status, std::string_view message) {
    admission_ = ErrorFor(request_.path, status, message);
  }
  void RefuseLargeBody() {
    Refuse(413, fmt::format("the body is larger than {} KiB", kMaxHttpBodyBytes >> 10));
  }

  void Admit(httplib::Request& in) {
    parsed_ = true;
    knows_chunks_ = in.version != "HTTP/1.0";
    request_ = {.method = in.method,
                .path = in.path,
                .query = QueryOfTarget(in.target),
                .client_gone = [this] { return stream_.PeerHasLeft(); }};
    for (const auto& [name, value] : in.headers) {
      request_.headers.emplace(absl::AsciiStrToLower(name), value);
    }
    request_.headers.erase("content-encoding");  // Handlers get the body decompressed.
    const std::string length_text = request_.Header("Content-Length");
    const auto length = ParseInteger<uint64_t>(length_text.empty() ? "0" : length_text);
    const std::string coding = absl::AsciiStrToLower(request_.Header("Transfer-Encoding"));
    const bool is_ambiguous = HasConflictingHeaders(in.headers);
    body_is_unread_ = length != 0U || !coding.empty() || is_ambiguous;

    admission_ = hooks_.admit(request_);
    if (is_ambiguous) {
      Refuse(400, "send only one each of Content-Length, Transfer-Encoding and Host");
    } else if (!length || (!coding.empty() && (coding != "chunked" || !length_text.empty()))) {
      Refuse(400, "send either a Content-Length in digits or Transfer-Encoding: chunked");
    } else if (IsAdmitted() && *length > kMaxHttpBodyBytes) {
      RefuseLargeBody();
    }
    Simplify(in);
  }

  // Leaves the library nothing to route, cut into ranges or parse as a form, and no reason for
  // Brotli, which takes it seconds for each megabyte.
  void Simplify(httplib::Request& in) const {
    // Compressing a full node's metrics would take five times as long as the rest of the scrape.
    const bool gzip = hooks_.compress && request_.path != "/metrics" &&
                      request_.Header("Accept-Encoding").find("gzip") != std::string::npos;
    in.path = "/";
    in.ranges.clear();
    in.headers.erase("Content-Type");
    in.headers.erase("Accept-Encoding");
    if (gzip) in.set_header("Accept-Encoding", "gzip");
    if (!IsAdmitted()) in.headers.erase("Expect");
  }

  void ReadBody(const httplib::ContentReader& reader) {
    stream_.AllowBytes(2 * kMaxHttpBodyBytes);  // With room for the sizes of chunks.
    bool too_large = false;
    const bool complete = reader([&](const char* bytes, size_t size) {
      too_large = request_.body.size() + size > kMaxHttpBodyBytes;
      if (!too_large) request_.body.append(bytes, size);
      return !too_large;
    });
    if (too_large || stream_.fault() == ClientStream::Fault::kTooLarge) {
      RefuseLargeBody();
    } else if (stream_.fault() == ClientStream::Fault::kTooSlow) {
      Refuse(408, "the body took too long to arrive");
    } else if (!complete || stream_.fault() != ClientStream::Fault::kNone) {
      Refuse(400, "the body is cut short, or not encoded as its headers say");
    } else {
      body_is_unread_ = false;
    }
  }

  HttpResponse RunHandler() const {
    try {
      HttpResponse response = (*std::get<const HttpHandler*>(admission_))(request_);
      if (response.parts && !AppendParts(response.parts, response.body, kHttpChunkBytes)) {
        response.parts = nullptr;
      }
      return response;
    } catch (const std::exception& error) {
      spdlog::error("{} failed: {}", ToPrintable(request_.path), ToPrintable(error.what()));
      return ErrorFor(request_.path, 500, "the agent failed at this request; its log says why");
    }
  }

  void Answer(httplib::Response& out) {
    HttpResponse response = IsAdmitted() ? RunHandler() : std::get<HttpResponse>(admission_);
    out.status = response.status;
    for (const auto& [name, value] : response.headers) out.set_header(name, value);
    if (response.parts) return SendInParts(std::move(response), out);
    out.body = std::move(response.body);
    out.set_header("Content-Type", response.content_type);
  }

  void SendInParts(HttpResponse response, httplib::Response& out) {
    // Shared, because the library copies its callback.
    const auto rest = std::make_shared<HttpResponse>(std::move(response));
    const auto send_next = [this, rest](size_t /*offset*/, httplib::DataSink& sink) {
      stream_.SetMidAnswer(true);
      const bool more = AppendParts(rest->parts, rest->body, kHttpChunkBytes);
      if (!rest->body.empty() && !sink.write(rest->body.data(), rest->body.size())) return false;
      rest->body.clear();
      stream_.SetMidAnswer(more);
      if (!more) sink.done();
      return true;
    };
    if (knows_chunks_) return out.set_chunked_content_provider(rest->content_type, send_next);
    out.set_content_provider(rest->content_type, send_next);
    closing_ends_answer_ = true;
  }

  HttpResponse ExplainBadHead(const std::string& path, int status) const {
    if (status == 414) return ErrorFor(path, 414, "the URL is longer than 8 KiB");
    if (stream_.fault() == ClientStream::Fault::kTooLarge) {
      return ErrorFor(path, 431,
                      fmt::format("the headers are larger than {} KiB", kMaxHttpHeadBytes >> 10));
    }
    if (stream_.fault() == ClientStream::Fault::kTooSlow) {
      return ErrorFor(path, 408, "the request took too long to arrive");
    }
    return ErrorFor(path, 400,
                    "the request is malformed; percent-encode the URL's parameters, and keep each "
                    "header below 8 KiB");
  }

  // The last word before any answer is written, also one that the library made by itself.
  void Finish(const httplib::Request& in, httplib::Response& out) {
    if (!parsed_) {
      admission_ = ExplainBadHead(in.path, out.status);
      out.headers.clear();
      Answer(out);
      out.set_header("Content-Length", std::to_string(out.body.size()));
    }
    out.headers.erase("Keep-Alive");  // It states the library's limits, which are not in force.
    if (MustClose() && !out.has_header("Connection")) out.set_header("Connection", "close");
    out.set_header("X-Content-Type-Options", "nosniff");
    for (const auto& [name, value] : hooks_.headers) out.set_header(name, value);
    stream_.BeginAnswer();
  }

  ClientStream& stream_;
  const HttpConnectionHooks& hooks_;
  HttpRequest request_;
  Admission admission_;
  bool parsed_ = false;
  bool body_is_unread_ = false;
  bool knows_chunks_ = true;
  bool closing_ends_answer_ = false;
};

}  // namespace

void ServeHttpConnection(ClientStream& stream, const HttpConnectionHooks& hooks) {
  try {
    HttpConversation conversation(stream, hooks);
    for (bool open = true; open && stream.AwaitRequest(); hooks.answered()) {
      open = conversation.ServeOne();
    }
  } catch (const std::exception& error) {
    spdlog::error("a connection failed: {}", ToPrintable(error.what()));
    hooks.answered();
  }
  stream.FinishGently();
}

}  // namespace everflame
