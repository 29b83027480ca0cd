#include "userspace/net/http_client.h"

#include <absl/strings/ascii.h>
#include <curl/curl.h>

#include <algorithm>
#include <array>
#include <optional>

#include "userspace/base/text.h"

namespace everflame {

template <auto kRelease>
struct Releaser {
  void operator()(auto* handle) const { kRelease(handle); }
};

namespace {

using HeaderList = std::unique_ptr<curl_slist, Releaser<curl_slist_free_all>>;
using EasyHandle = std::unique_ptr<CURL, Releaser<curl_easy_cleanup>>;

constexpr long kMaxIdleTlsConnections = 100;
constexpr size_t kMaxResponseHeaderBytes = size_t{64} << 10;
constexpr int kCancelPollMs = 100;

struct Transfer {
  CURL* easy = nullptr;
  std::string_view body;
  std::optional<CURLcode> result;
  size_t max_body_bytes = 0;
  std::function<void(std::string_view)> stream;
  bool is_streaming = false;
  size_t header_bytes = 0;
  ClientResponse response;
  std::array<char, CURL_ERROR_SIZE> error{};
};

size_t OnBody(const char* data, size_t /*one*/, size_t size, void* context) {
  auto& transfer = *static_cast<Transfer*>(context);
  if (transfer.is_streaming) {
    if (size != 0) transfer.stream({data, size});
    return size;
  }
  if (transfer.response.body.size() + size > transfer.max_body_bytes) return 0;
  transfer.response.body.append(data, size);
  return size;
}

size_t OnHeader(const char* data, size_t /*one*/, size_t size, void* context) {
  auto& transfer = *static_cast<Transfer*>(context);
  transfer.header_bytes += size;
  if (transfer.header_bytes > kMaxResponseHeaderBytes) return 0;
  std::string_view line(data, size);
  if (line.starts_with("HTTP/")) {
    transfer.response.headers.clear();  // Those of an interim response, or of a proxy.
    TakeWord(line);
    transfer.is_streaming = transfer.stream && TakeWord(line).starts_with("200");
  } else if (transfer.is_streaming && (line == "\r\n" || line == "\n")) {
    transfer.stream({});
  } else if (line.find(':') != std::string_view::npos) {
    std::string name = absl::AsciiStrToLower(AbslView(TakeUntil(line, ':')));
    transfer.response.headers.emplace_back(std::move(name),
                                           absl::StripAsciiWhitespace(AbslView(line)));
  }
  return size;
}

absl::StatusOr<HeaderList> ListHeaders(const HttpHeaders& headers) {
  // Waiting for "100 Continue" costs a round trip, or a second if the server never sends it.
  HeaderList list(curl_slist_append(nullptr, "Expect:"));
  for (const auto& [name, value] : headers) {
    RETURN_IF_ERROR(CheckHeader(name, value));
    const std::string line = value.empty() ? name + ";" : fmt::format("{}: {}", name, value);
    if (!list || curl_slist_append(list.get(), line.c_str()) == nullptr) {
      return absl::UnavailableError("out of memory");
    }
  }
  return list;
}

void ConfigureTls(CURL* easy, const TlsMaterial& tls) {
  for (const auto& [option, pem] : {std::pair{CURLOPT_CAINFO_BLOB, &tls.authorities},
                                    {CURLOPT_SSLCERT_BLOB, &tls.certificate},
                                    {CURLOPT_SSLKEY_BLOB, &tls.key}}) {
    curl_blob blob{const_cast<char*>(pem->data()), pem->size(), CURL_BLOB_COPY};
    if (!pem->empty()) curl_easy_setopt(easy, option, &blob);
  }
  if (!tls.authorities.empty() || tls.trusts_anybody) {
    curl_easy_setopt(easy, CURLOPT_CAINFO, nullptr);
    curl_easy_setopt(easy, CURLOPT_CAPATH, nullptr);
  }
  if (!tls.trusts_anybody) return;
  curl_easy_setopt(easy, CURLOPT_SSL_VERIFYPEER, 0L);
  curl_easy_setopt(easy, CURLOPT_SSL_VERIFYHOST, 0L);
}

void Configure(const ClientRequest& request, curl_slist* headers, Transfer& transfer) {
  CURL* easy = transfer.easy;
  curl_easy_setopt(easy, CURLOPT_URL, request.url.c_str());
  curl_easy_setopt(easy, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, request.method.c_str());
  curl_easy_setopt(easy, CURLOPT_HTTPHEADER, headers);
  curl_easy_setopt(easy, CURLOPT_USERAGENT, "everflame/" EVERFLAME_VERSION);
  curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
  curl_easy_setopt(easy, CURLOPT_SSLVERSION, long{CURL_SSLVERSION_TLSv1_2});
  curl_easy_setopt(easy,
                   request.awaits_late_response ? CURLOPT_CONNECTTIMEOUT_MS : CURLOPT_TIMEOUT_MS,
                   std::max(request.timeout_ns / kMillisecond, 1L));
  curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L);  // Giving up need not wait for a DNS lookup.
  if (!request.use_environment_proxy) curl_easy_setopt(easy, CURLOPT_PROXY, "");
  if (request.needs_http2) {
    curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, long{CURL_HTTP_VERSION_2_PRIOR_KNOWLEDGE});
    curl_easy_setopt(easy, CURLOPT_HTTPPROXYTUNNEL, 1L);
    // libcurl 7.88 fails the second request on such a connection, unless it has TLS.
    if (request.url.starts_with("http://")) curl_easy_setopt(easy, CURLOPT_FORBID_REUSE, 1L);
  }
  ConfigureTls(easy, request.tls);
  if (!request.ca_file.empty()) {
    curl_easy_setopt(easy, CURLOPT_CAINFO, request.ca_file.c_str());
    curl_easy_setopt(easy, CURLOPT_CAPATH, nullptr);
    curl_easy_setopt(easy, CURLOPT_CA_CACHE_TIMEOUT, 0L);  // The file may be replaced.
  }
  if (!transfer.body.empty() || request.method == "POST") {
    curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE,
                     static_cast<curl_off_t>(transfer.body.size()));
    // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the size is set above.
    curl_easy_setopt(easy, CURLOPT_POSTFIELDS, transfer.body.empty() ? "" : transfer.body.data());
  }
  curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, OnBody);
  curl_easy_setopt(easy, CURLOPT_WRITEDATA, &transfer);
  curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, OnHeader);
  curl_easy_setopt(easy, CURLOPT_HEADERDATA, &transfer);
  curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, transfer.error.data());
}

void ConfigureAsOneOfMany(const ClientRequest& request, CURL* easy) {
  curl_easy_setopt(easy, CURLOPT_UPLOAD_BUFFERSIZE, 16L << 10);
  if (request.url.starts_with("http://")) {
    curl_easy_setopt(easy, CURLOPT_FRESH_CONNECT, long{request.needs_http2});
    return;
  }
  curl_easy_setopt(easy, CURLOPT_PIPEWAIT, 1L);
  // With a folder of authorities beside their file, each connection would parse that file anew.
  const char* file = nullptr;
  curl_easy_getinfo(easy, CURLINFO_CAINFO, &file);
  if (file != nullptr) curl_easy_setopt(easy, CURLOPT_CAPATH, nullptr);
  curl_easy_setopt(easy, CURLOPT_CA_CACHE_TIMEOUT, 2L);
}

bool HasSentHeaders(CURL* easy) {
  long bytes = 0;
  curl_easy_getinfo(easy, CURLINFO_REQUEST_SIZE, &bytes);
  return bytes > 0;
}

bool HasSentAll(const Transfer& transfer) {
  curl_off_t body_bytes = 0;
  curl_easy_getinfo(transfer.easy, CURLINFO_SIZE_UPLOAD_T, &body_bytes);
  return HasSentHeaders(transfer.easy) && body_bytes >= std::ssize(transfer.body);
}

// Returns when each has a result, or else what became of those that have none. curl_easy_perform
// would notice a cancellation only once a second.
CURLcode Perform(CURLM* multi, std::span<Transfer> transfers, const ClientRequest& request) {
  const int64_t start_ns = MonotonicNs();
  while (!request.cancelled || !request.cancelled()) {
    int count = 0;
    if (curl_multi_perform(multi, &count) != CURLM_OK) return CURLE_FAILED_INIT;
    while (const CURLMsg* done = curl_multi_info_read(multi, &count)) {
      std::ranges::find(transfers, done->easy_handle, &Transfer::easy)->result = done->data.result;
    }
    if (std::ranges::all_of(transfers, [](auto& one) { return one.result.has_value(); })) {
      return CURLE_OK;
    }
    if (request.awaits_late_response && MonotonicNs() - start_ns >= request.timeout_ns) {
      const auto is_awaited = [](const Transfer& one) { return !one.result && HasSentAll(one); };
      if (std::ranges::none_of(transfers, is_awaited) || !request.awaits_late_response()) {
        return CURLE_OPERATION_TIMEDOUT;
      }
    }
    if (curl_multi_poll(multi, nullptr, 0, kCancelPollMs, nullptr) != CURLM_OK) {
      return CURLE_FAILED_INIT;
    }
  }
  return CURLE_ABORTED_BY_CALLBACK;
}

absl::Status TransferError(CURLcode code, const ClientRequest& request, const Transfer& transfer) {
  switch (code) {
    case CURLE_ABORTED_BY_CALLBACK:
      return absl::CancelledError("the request was cancelled");
    case CURLE_OPERATION_TIMEDOUT:
      return absl::DeadlineExceededError(
          fmt::format("no answer within {:.3g}s", ToSeconds(request.timeout_ns)));
    case CURLE_WRITE_ERROR:
      return absl::ResourceExhaustedError(
          fmt::format("the answer is over the limit of {} bytes", request.max_response_bytes));
    default:
      // The text can quote the peer's certificate.
      return absl::UnavailableError(ToPrintable(
          transfer.error.front() != '\0' ? transfer.error.data() : curl_easy_strerror(code)));
  }
}

HttpClient::Exchange Finish(CURLcode code, const ClientRequest& request, Transfer& transfer) {
  long status = 0;
  long new_connections = 0;
  curl_easy_getinfo(transfer.easy, CURLINFO_RESPONSE_CODE, &status);
  curl_easy_getinfo(transfer.easy, CURLINFO_NUM_CONNECTS, &new_connections);
  transfer.response.status = static_cast<int>(status);
  HttpClient::Exchange exchange{
      .response = std::move(transfer.response),
      .was_connected = new_connections > 0 || HasSentHeaders(transfer.easy),
      .was_sent_whole = HasSentAll(transfer)};
  if (code != CURLE_OK) exchange.response = TransferError(code, request, transfer);
  return exchange;
}

}  // namespace

std::string_view ClientResponse::Header(std::string_view name) const {
  const auto found = std::ranges::find(headers, name, &HttpHeaders::value_type::first);
  return found == headers.end() ? std::string_view() : found->second;
}

std::string ClientResponse::Describe(std::string_view status_text) const {
  constexpr size_t kMaxQuotedBytes = 300;
  const std::string start = body.substr(0, kMaxQuotedBytes);
  const std::string text = ToPrintable(std::string(absl::StripAsciiWhitespace(start)));
  return fmt::format("{}{}{}", status_text, text.empty() ? "" : ": ", text);
}

struct HttpClient::Handles {
  std::unique_ptr<CURLM, Releaser<curl_multi_cleanup>> multi;  // Holds the open connections.
  EasyHandle easy;
};

HttpClient::HttpClient() : handles_(std::make_unique<Handles>()) {
  static const CURLcode kStarted = curl_global_init(CURL_GLOBAL_DEFAULT);
  if (kStarted != CURLE_OK) return;
  handles_->multi.reset(curl_multi_init());
  handles_->easy.reset(curl_easy_init());
}

HttpClient::~HttpClient() = default;

absl::StatusOr<ClientResponse> HttpClient::Send(const ClientRequest& request) {
  return std::move(SendEach(request, {&request.body, 1}).front().response);
}

std::vector<HttpClient::Exchange> HttpClient::SendEach(const ClientRequest& request,
                                                       std::span<const std::string_view> bodies) {
  CURLM* multi = handles_->multi.get();
  const auto fail = [&](const absl::Status& status) {
    return std::vector(bodies.size(), Exchange{status});
  };
  if (multi == nullptr || !handles_->easy) {
    return fail(absl::UnavailableError("libcurl did not start"));
  }
  const absl::StatusOr<HeaderList> headers = ListHeaders(request.headers);
  if (!headers.ok()) return fail(headers.status());
  const HeaderList route(curl_slist_append(nullptr, ("::" + request.connect_to + ":").c_str()));
  // An idle connection costs the server something, and a new one costs much only with TLS.
  curl_multi_setopt(multi, CURLMOPT_MAXCONNECTS,
                    request.url.starts_with("http://") ? 4L : kMaxIdleTlsConnections);

  std::vector<EasyHandle> further_handles;
  std::vector<Transfer> transfers;
  transfers.reserve(bodies.size());  // libcurl holds their addresses.
  for (const std::string_view body : bodies) {
    CURL* easy = transfers.empty() ? handles_->easy.get()
                                   : further_handles.emplace_back(curl_easy_init()).get();
    transfers.push_back({.easy = easy,
                         .body = body,
                         .max_body_bytes = request.max_response_bytes,
                         .stream = request.stream});
    Configure(request, headers->get(), transfers.back());
    if (bodies.size() > 1) ConfigureAsOneOfMany(request, easy);
    if (!request.connect_to.empty()) curl_easy_setopt(easy, CURLOPT_CONNECT_TO, route.get());
    if (curl_multi_add_handle(multi, easy) != CURLM_OK) transfers.back().result = CURLE_FAILED_INIT;
  }
  const CURLcode otherwise = Perform(multi, transfers, request);

  std::vector<Exchange> exchanges;
  exchanges.reserve(transfers.size());
  for (Transfer& transfer : transfers) {
    exchanges.push_back(Finish(transfer.result.value_or(otherwise), request, transfer));
    curl_multi_remove_handle(multi, transfer.easy);
  }
  curl_easy_reset(handles_->easy.get());
  return exchanges;
}

absl::Status CheckHeader(std::string_view name, std::string_view value) {
  const auto is_token = [](unsigned char letter) {
    return absl::ascii_isalnum(letter) ||
           std::string_view("!#$%&'*+-.^_`|~").find(static_cast<char>(letter)) !=
               std::string_view::npos;
  };
  if (name.empty() || !std::ranges::all_of(name, is_token)) {
    return InvalidInput("a header's name must be letters, digits and dashes, such as X-Team");
  }
  if (std::ranges::any_of(value, absl::ascii_iscntrl)) {
    return InvalidInput("the value of header {} holds a line break or a control character", name);
  }
  return absl::OkStatus();
}

bool ServerLacksTls(const absl::Status& failure) {
  return Message(failure).find("wrong version number") != std::string::npos;  // OpenSSL's words.
}

}  // namespace everflame
