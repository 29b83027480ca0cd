#include "userspace/net/server/http_writer.h"

#define ZLIB_CONST
#include <zlib.h>

#include <array>
#include <boost/beast/core/buffers_to_string.hpp>
#include <boost/beast/http/chunk_encode.hpp>
#include <boost/beast/http/fields.hpp>
#include <boost/beast/http/message.hpp>
#include <optional>

#include "userspace/net/http_client.h"
#include "userspace/net/server/http_limits.h"
#include "userspace/profile/codec/gzip.h"

namespace everflame {
namespace {

namespace http = boost::beast::http;
using boost::beast::buffers_to_string;

// One gzip member from many parts. Browsers read only the first of several members.
class GzipStream {
 public:
  GzipStream() {
    constexpr int kWithGzipHeader = MAX_WBITS + 16;
    constexpr int kDefaultMemoryLevel = 8;
    if (deflateInit2(&stream_, Z_BEST_SPEED, Z_DEFLATED, kWithGzipHeader, kDefaultMemoryLevel,
                     Z_DEFAULT_STRATEGY) != Z_OK) {
      throw std::bad_alloc();
    }
  }
  GzipStream(const GzipStream&) = delete;
  GzipStream& operator=(const GzipStream&) = delete;
  ~GzipStream() { deflateEnd(&stream_); }

  std::string Compress(const std::string& part, bool is_last) {
    stream_.next_in = reinterpret_cast<const Bytef*>(part.data());
    stream_.avail_in = static_cast<uInt>(part.size());
    std::string packed;
    std::array<char, 16384> buffer;
    do {
      stream_.next_out = reinterpret_cast<Bytef*>(buffer.data());
      stream_.avail_out = buffer.size();
      deflate(&stream_, is_last ? Z_FINISH : Z_NO_FLUSH);
      packed.append(buffer.data(), buffer.size() - stream_.avail_out);
    } while (stream_.avail_out == 0);
    return packed;
  }

 private:
  z_stream stream_{};
};

bool IsWorthCompressing(const HttpResponse& response) {
  return !response.body.empty() && (response.content_type.starts_with("text/") ||
                                    response.content_type.starts_with("application/json"));
}

std::string HeadOf(const HttpResponse& response, const ResponseForm& form, bool gzip) {
  http::response_header<> head;
  for (const auto& [name, value] : response.headers) {
    if (CheckHeader(name, value).ok()) head.set(name, value);
  }
  head.set(http::field::content_type, response.content_type);
  if (gzip) head.set(http::field::content_encoding, "gzip");
  if (!form.keep_alive) head.set(http::field::connection, "close");
  if (response.parts) {
    if (form.may_chunk) head.set(http::field::transfer_encoding, "chunked");
  } else if (response.status != 204 && response.status != 304) {
    head.set(http::field::content_length, std::to_string(response.body.size()));
  }
  return buffers_to_string(http::fields::writer(head, 11, response.status).get());
}

bool WriteParts(ClientStream& stream, HttpResponse& response, bool chunked, bool gzip) {
  std::optional<GzipStream> packer;
  if (gzip) packer.emplace();
  stream.SetMidResponse(true);
  std::string& part = response.body;
  for (bool more = true; more; part.clear()) {
    more = AppendParts(response.parts, part, kHttpChunkBytes);
    if (packer) part = packer->Compress(part, !more);
    if (part.empty()) continue;  // An empty chunk would end the response.
    if (chunked) part = buffers_to_string(http::make_chunk(boost::asio::buffer(part)));
    if (!stream.Write(part)) return false;
  }
  if (chunked && !stream.Write(buffers_to_string(http::make_chunk_last()))) return false;
  stream.SetMidResponse(false);
  return true;
}

}  // namespace

bool WriteHttpResponse(ClientStream& stream, HttpResponse response, const ResponseForm& form) {
  const bool gzip = form.may_gzip && IsWorthCompressing(response);
  if (gzip && !response.parts) response.body = Gzip(response.body);
  stream.BeginResponse();
  if (!stream.Write(HeadOf(response, form, gzip))) return false;
  if (form.head_only) return true;
  return response.parts ? WriteParts(stream, response, form.may_chunk, gzip)
                        : stream.Write(response.body);
}

}  // namespace everflame
