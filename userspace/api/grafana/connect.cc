#include "userspace/api/grafana/connect.h"

#include <absl/strings/ascii.h>
#include <google/protobuf/unknown_field_set.h>
#include <google/protobuf/util/json_util.h>
#include <google/protobuf/util/type_resolver_util.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "userspace/base/json_nesting.h"
#include "userspace/base/json_text.h"
#include "userspace/base/text.h"

namespace everflame {
namespace {

namespace protobuf = google::protobuf;

constexpr int kMaxRepeats = 32;
constexpr size_t kMaxBytesForJson = 16 << 20;  // Its JSON is several times as long.

absl::Status ReadJsonRequest(const std::string& body, protobuf::Message& request) {
  if (body.empty()) return absl::OkStatus();
  if (JsonNestsTooDeeply(body)) return InvalidInput("the body is nested too deeply");
  // protobuf also takes single quotes, with which a client could hide its nesting from that check.
  if (!nlohmann::json::accept(body)) return InvalidInput("the body is not JSON");
  protobuf::util::JsonParseOptions options;
  options.ignore_unknown_fields = true;
  const auto status = protobuf::util::JsonStringToMessage(body, &request, options);
  if (status.ok()) return absl::OkStatus();
  const std::string problem(status.message());  // Further lines quote the body.
  return InvalidInput("the body is not this call's JSON: {}",
                      problem.substr(0, std::min<size_t>(problem.find('\n'), 200)));
}

// The parser takes a field of the wrong type for an unknown one, and so would drop a filter.
absl::Status CheckFieldTypes(const protobuf::Message& message) {
  const protobuf::Reflection& reflection = *message.GetReflection();
  const protobuf::UnknownFieldSet& unknown = reflection.GetUnknownFields(message);
  for (int i = 0; i < unknown.field_count(); ++i) {
    if (const auto* field = message.GetDescriptor()->FindFieldByNumber(unknown.field(i).number())) {
      return InvalidInput("{} has a value of the wrong type", field->name());
    }
  }
  std::vector<const protobuf::FieldDescriptor*> fields;
  reflection.ListFields(message, &fields);
  for (const protobuf::FieldDescriptor* field : fields) {
    if (field->message_type() == nullptr || field->is_repeated()) continue;
    RETURN_IF_ERROR(CheckFieldTypes(reflection.GetMessage(message, field)));
  }
  return absl::OkStatus();
}

absl::Status ReadBinaryRequest(const std::string& body, protobuf::Message& request) {
  // Or clients could fill the log with text that is not UTF-8.
  const protobuf::LogSilencer silence;
  if (!request.ParseFromString(body)) return InvalidInput("the body is not a protobuf message");
  return CheckFieldTypes(request);
}

absl::Status CheckRepeats(const protobuf::Message& request) {
  std::vector<const protobuf::FieldDescriptor*> fields;
  request.GetReflection()->ListFields(request, &fields);
  for (const protobuf::FieldDescriptor* field : fields) {
    if (field->is_repeated() && request.GetReflection()->FieldSize(request, field) > kMaxRepeats) {
      return InvalidInput("{} has more than {} values", field->name(), kMaxRepeats);
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> WriteJsonResponse(const protobuf::Descriptor& type,
                                              const std::string& binary) {
  if (binary.size() > kMaxBytesForJson) {
    return InvalidInput("the response is too large for JSON; narrow the query, or use protobuf");
  }
  const std::unique_ptr<protobuf::util::TypeResolver> resolver(
      protobuf::util::NewTypeResolverForDescriptorPool("types", type.file()->pool()));
  std::string json;
  const auto status = protobuf::util::BinaryToJsonString(
      resolver.get(), "types/" + type.full_name(), binary, &json);
  if (!status.ok()) return absl::InternalError(status.ToString());
  return json;
}

}  // namespace

HttpResponse ConnectError(const absl::Status& status) {
  using Code = absl::StatusCode;
  constexpr struct {
    Code code;
    const char* name;
    int http_status;
  } kCodes[] = {{Code::kInvalidArgument, "invalid_argument", 400},
                {Code::kFailedPrecondition, "failed_precondition", 400},
                {Code::kUnauthenticated, "unauthenticated", 401},
                {Code::kPermissionDenied, "permission_denied", 403},
                {Code::kNotFound, "not_found", 404},
                {Code::kResourceExhausted, "resource_exhausted", 429},
                {Code::kCancelled, "canceled", 499},
                {Code::kUnimplemented, "unimplemented", 501},
                {Code::kUnavailable, "unavailable", 503},
                {Code::kDeadlineExceeded, "deadline_exceeded", 504},
                {Code::kInternal, "internal", 500}};
  const auto* found = std::find_if(std::begin(kCodes), std::end(kCodes) - 1,
                                   [&](const auto& each) { return each.code == status.code(); });
  return JsonResponse(
      fmt::format(R"({{"code":"{}","message":{}}})", found->name, JsonString(Message(status))),
      found->http_status);
}

HttpResponse ServeConnect(const HttpRequest& http, protobuf::Message& request,
                          const protobuf::Descriptor& response,
                          absl::FunctionRef<absl::StatusOr<std::string>()> call) {
  const std::string header = absl::AsciiStrToLower(http.Header("Content-Type"));
  const std::string type(Trim(std::string_view(header).substr(0, header.find(';'))));
  if (type != "application/proto" && type != "application/json") {
    HttpResponse refusal =
        ConnectError(InvalidInput("send Content-Type: application/proto or application/json"));
    refusal.status = 415;
    refusal.headers["Accept-Post"] = "application/proto, application/json";
    return refusal;
  }
  if (const std::string version = http.Header("Connect-Protocol-Version");
      !version.empty() && version != "1") {
    return ConnectError(InvalidInput("Connect-Protocol-Version must be 1"));
  }
  const bool is_json = type == "application/json";
  absl::StatusOr<std::string> body = [&]() -> absl::StatusOr<std::string> {
    RETURN_IF_ERROR((is_json ? ReadJsonRequest : ReadBinaryRequest)(http.body, request));
    RETURN_IF_ERROR(CheckRepeats(request));
    ASSIGN_OR_RETURN(std::string binary, call());
    if (is_json) return WriteJsonResponse(response, binary);
    return binary;
  }();
  if (!body.ok()) return ConnectError(body.status());
  return {.body = *std::move(body), .content_type = type};
}

}  // namespace everflame
