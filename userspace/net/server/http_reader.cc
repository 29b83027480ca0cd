#include "userspace/net/server/http_reader.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>

#include "userspace/base/text.h"
#include "userspace/net/server/http_limits.h"
#include "userspace/net/url.h"
#include "userspace/profile/codec/gzip.h"

namespace everflame {
namespace {

namespace http = boost::beast::http;
using Parser = http::request_parser<http::string_body>;
using ParseError = boost::beast::error_code;

constexpr std::string_view kAmbiguousHead =
    "send only one each of Host and either a Content-Length in digits or Transfer-Encoding: "
    "chunked";

// Parses the head, or the body if that is done, from at most `max_bytes`.
ParseError ParseNextPart(Parser& parser, ClientStream& stream, std::string& unparsed,
                         size_t max_bytes) {
  const bool is_body = parser.is_header_done();
  bool needs_more = unparsed.empty();
  while (is_body ? !parser.is_done() : !parser.is_header_done()) {
    if (max_bytes == 0 || (needs_more && unparsed.size() >= max_bytes)) {
      return http::error::buffer_overflow;
    }
    if (needs_more && !stream.Read(unparsed)) return http::error::partial_message;
    ParseError error;
    const size_t used = parser.put({unparsed.data(), std::min(unparsed.size(), max_bytes)}, error);
    if (error && error != http::error::need_more) return error;
    unparsed.erase(0, used);
    max_bytes -= used;
    needs_more = error || unparsed.empty();
  }
  return {};
}

// A proxy might believe another value, and so disagree on where a request ends or whom it is for.
bool IsAmbiguous(const Parser& parser, const HttpRequest& request) {
  const auto [first_host, end] = parser.get().equal_range(http::field::host);
  const auto differs = [&](const auto& host) { return host.value() != request.Header("Host"); };
  const size_t codings = parser.get().count(http::field::transfer_encoding);
  const std::string coding = absl::AsciiStrToLower(request.Header("Transfer-Encoding"));
  return std::any_of(first_host, end, differs) || codings != (coding == "chunked" ? 1U : 0U) ||
         (parser.content_length() && !ParseInteger<uint64_t>(request.Header("Content-Length")));
}

// Taking either value of a repeated parameter would give a plausible answer to another question.
std::optional<HttpResponse> ReadQuery(std::string query, HttpRequest& request) {
  std::ranges::replace(query, '+', ' ');
  for (std::string_view pair : Split(query, '&')) {
    const std::string name = UnescapeUrlPart(TakeUntil(pair, '='));
    if (request.query.emplace(name, UnescapeUrlPart(pair)).second) continue;
    return ErrorFor(request.path, 400,
                    fmt::format("the parameter \"{}\" is repeated; give it once",
                                ToPrintable(name.substr(0, 64))));
  }
  return std::nullopt;
}

HttpResponse RefuseLargeBody(const HttpRequest& request) {
  return ErrorFor(request.path, 413,
                  fmt::format("the body is larger than {} KiB", kMaxHttpBodyBytes >> 10));
}

std::optional<HttpResponse> Decompress(HttpRequest& request) {
  const std::string encoding = absl::AsciiStrToLower(request.Header("Content-Encoding"));
  request.headers.erase("content-encoding");
  if (encoding.empty() || encoding == "identity" || request.body.empty()) return std::nullopt;
  if (encoding != "gzip") return ErrorFor(request.path, 415, "send the body plain, or in gzip");
  absl::StatusOr<std::string> plain = Gunzip(request.body, kMaxHttpBodyBytes);
  if (plain.ok()) {
    request.body = *std::move(plain);
    return std::nullopt;
  }
  if (Message(plain.status()).find("limit") != std::string::npos) return RefuseLargeBody(request);
  return ErrorFor(request.path, 400, "the body is not in gzip, as its headers say");
}

}  // namespace

struct HttpReader::Message {
  Parser parser;
  bool is_well_formed = false;
};

HttpReader::HttpReader(ClientStream& stream) : stream_(stream) {}
HttpReader::~HttpReader() = default;

bool HttpReader::AwaitRequest() {
  stream_.RestartTimeout();
  if (unparsed_.empty() && !stream_.Read(unparsed_)) return false;
  stream_.RestartTimeout();
  return true;
}

std::optional<HttpResponse> HttpReader::ReadHead(HttpRequest& request) {
  message_ = std::make_unique<Message>();
  Parser& parser = message_->parser;
  // ParseNextPart limits the head, and the body's size matters only once it is wanted.
  parser.header_limit(UINT32_MAX);
  parser.body_limit(UINT64_MAX);
  const ParseError error = ParseNextPart(parser, stream_, unparsed_, kMaxHttpHeadBytes);

  request.method = std::string(parser.get().method_string());
  request.target = std::string(parser.get().target());
  std::string_view query = request.target;
  request.path = UnescapeUrlPart(TakeUntil(query, '?'));
  for (const auto& field : parser.get()) {
    request.headers.emplace(absl::AsciiStrToLower(std::string(field.name_string())),
                            std::string(field.value()));
  }

  const auto refuse = [&](int status, std::string_view message) {
    return ErrorFor(request.path, status, message);
  };
  const bool overflows = error == http::error::buffer_overflow;
  if (request.target.size() > kMaxHttpUrlBytes || (overflows && request.target.empty())) {
    return refuse(414, fmt::format("the URL is longer than {} KiB", kMaxHttpUrlBytes >> 10));
  }
  if (overflows) {
    return refuse(431, fmt::format("the headers are larger than {} KiB", kMaxHttpHeadBytes >> 10));
  }
  if (stream_.timed_out()) return refuse(408, "the request took too long to arrive");
  if (error == http::error::bad_content_length || error == http::error::bad_transfer_encoding) {
    return refuse(400, kAmbiguousHead);
  }
  if (error) return refuse(400, "the request is malformed; percent-encode the URL's parameters");
  if (IsAmbiguous(parser, request)) return refuse(400, kAmbiguousHead);
  message_->is_well_formed = true;
  return ReadQuery(std::string(query), request);
}

std::optional<HttpResponse> HttpReader::ReadBody(HttpRequest& request) {
  Parser& parser = message_->parser;
  if (parser.content_length().value_or(0) > kMaxHttpBodyBytes) return RefuseLargeBody(request);
  if (!parser.is_done() && absl::AsciiStrToLower(request.Header("Expect")) == "100-continue") {
    stream_.Write("HTTP/1.1 100 Continue\r\n\r\n");
  }
  parser.body_limit(kMaxHttpBodyBytes);
  // With room for the sizes of chunks.
  const ParseError error = ParseNextPart(parser, stream_, unparsed_, 2 * kMaxHttpBodyBytes);
  if (error == http::error::body_limit || error == http::error::buffer_overflow) {
    return RefuseLargeBody(request);
  }
  if (stream_.timed_out()) return ErrorFor(request.path, 408, "the body took too long to arrive");
  if (error) {
    return ErrorFor(request.path, 400, "the body is cut short, or not encoded as its headers say");
  }
  request.body = std::move(parser.get().body());
  std::optional<HttpResponse> refusal = Decompress(request);
  message_->is_well_formed = !refusal;
  return refusal;
}

bool HttpReader::AllowsAnotherRequest() const {
  return ClientKnowsChunks() && message_->parser.is_done() && message_->parser.keep_alive();
}

bool HttpReader::ClientKnowsChunks() const {
  return message_->is_well_formed && message_->parser.get().version() == 11;
}

}  // namespace everflame
