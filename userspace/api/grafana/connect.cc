#include "userspace/api/grafana/connect.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <nlohmann/json.hpp>

#include "userspace/base/json_nesting.h"
#include "userspace/base/json_text.h"
#include "userspace/base/text.h"
#include "userspace/profile/codec/proto_wire.h"

namespace everflame {
namespace {

constexpr size_t kMaxRepeats = 32;

std::string CamelCase(std::string_view name) {
  std::string camel;
  for (size_t i = 0; i < name.size(); ++i) {
    if (name[i] != '_')
      camel += i > 0 && name[i - 1] == '_' ? absl::ascii_toupper(name[i]) : name[i];
  }
  return camel;
}

absl::Status WrongValue(const ConnectInput& input) {
  return InvalidInput("{} has a value of the wrong type, or more than {} values", input.field.name,
                      kMaxRepeats);
}

absl::Status Refusal(const ConnectInput& input) {
  return absl::UnimplementedError(
      fmt::format("Everflame cannot filter by {}; leave it out", input.field.name));
}

// Each says whether the value was of the right type.
struct ProtoValueReader {
  bool operator()(int64_t* out) const {
    *out = static_cast<int64_t>(value.number);
    return value.type == WireType::kVarint;
  }
  bool operator()(double* out) const {
    *out = std::bit_cast<double>(value.number);
    return value.type == WireType::kFixed64;
  }
  bool operator()(std::string* out) const {
    *out = value.bytes;
    return value.type == WireType::kBytes;
  }
  bool operator()(std::vector<std::string>* out) const {
    return out->size() < kMaxRepeats && (*this)(&out->emplace_back());
  }
  bool operator()(ConnectInput::Enum out) const { return (*this)(out.value); }
  bool operator()(ConnectInput::Refused) const { return value.bytes.empty(); }

  const ProtoField& value;
};

// Protobuf's JSON may put any number in quotes.
struct JsonValueReader {
  bool operator()(int64_t* out) const {
    const auto exact = ParseInteger<int64_t>(Spelling());
    double real = 0;
    const bool is_whole = (*this)(&real) && std::abs(real) < 0x1p53 && real == std::trunc(real);
    if (!exact && !is_whole) return false;
    *out = exact ? *exact : static_cast<int64_t>(real);
    return true;
  }
  bool operator()(double* out) const { return absl::SimpleAtod(Spelling(), out); }
  bool operator()(std::string* out) const {
    *out = Spelling();
    return value.is_string();
  }
  bool operator()(std::vector<std::string>* out) const {
    return value.is_array() && value.size() <= kMaxRepeats &&
           std::all_of(value.begin(), value.end(), [&](const nlohmann::json& each) {
             return JsonValueReader{each}(&out->emplace_back());
           });
  }
  bool operator()(ConnectInput::Enum out) const {
    const auto name = std::find(out.names.begin(), out.names.end(), Spelling());
    *out.value = name - out.names.begin();
    return name != out.names.end() || (*this)(out.value);
  }
  bool operator()(ConnectInput::Refused) const { return value.empty(); }

  std::string Spelling() const {
    if (value.is_string()) return value.get<std::string>();
    return value.is_number() ? value.dump() : "";
  }

  const nlohmann::json& value;
};

template <typename Reader>
absl::Status ReadInput(const ConnectInput& input, const Reader& reader) {
  if (std::visit(reader, input.target)) return absl::OkStatus();
  return std::holds_alternative<ConnectInput::Refused>(input.target) ? Refusal(input)
                                                                     : WrongValue(input);
}

absl::Status ReadProtoInputs(std::string_view message, std::span<const ConnectInput> inputs) {
  bool malformed = false;
  ProtoReader reader(message, malformed);
  for (ProtoField value; reader.Next(value);) {
    for (const ConnectInput& input : inputs) {
      if (input.field.number == value.id)
        RETURN_IF_ERROR(ReadInput(input, ProtoValueReader{value}));
    }
  }
  return malformed ? InvalidInput("the body is not a protobuf message") : absl::OkStatus();
}

absl::Status ReadJsonInputs(std::string_view message, std::span<const ConnectInput> inputs) {
  if (JsonNestsTooDeeply(message)) return InvalidInput("the body is nested too deeply");
  const auto object = nlohmann::json::parse(message.empty() ? "{}" : message, nullptr, false);
  if (!object.is_object()) return InvalidInput("the body is not a JSON object");
  for (const ConnectInput& input : inputs) {
    auto value = object.find(CamelCase(input.field.name));
    if (value == object.end()) value = object.find(input.field.name);
    if (value == object.end() || value->is_null()) continue;
    RETURN_IF_ERROR(ReadInput(input, JsonValueReader{*value}));
  }
  return absl::OkStatus();
}

template <typename T, typename Spell>
std::string JsonArrayOf(std::span<const T> values, Spell spell) {
  std::string json = "[";
  for (const T& value : values) json += (json.size() > 1 ? "," : "") + spell(value);
  return json + "]";
}

// JavaScript would round a bare number of 64 bits.
std::string QuotedInteger(int64_t value) { return fmt::format("\"{}\"", value); }

}  // namespace

absl::Status ReadConnectMessage(ConnectCodec codec, std::string_view message,
                                std::span<const ConnectInput> inputs) {
  return codec == ConnectCodec::kJson ? ReadJsonInputs(message, inputs)
                                      : ReadProtoInputs(message, inputs);
}

ConnectMessage& ConnectMessage::Integer(ConnectField field, int64_t value) {
  if (codec_ == ConnectCodec::kJson) return AddJson(field, QuotedInteger(value));
  ProtoWriter writer;
  writer.Number(field.number, value);
  fields_ += writer.bytes();
  return *this;
}

ConnectMessage& ConnectMessage::Integers(ConnectField field, std::span<const int64_t> values) {
  if (codec_ == ConnectCodec::kJson) return AddJson(field, JsonArrayOf(values, QuotedInteger));
  ProtoWriter packed;
  for (const int64_t value : values) packed.Varint(value);
  return AddBytes(field, packed.bytes());
}

ConnectMessage& ConnectMessage::Real(ConnectField field, double value) {
  if (codec_ == ConnectCodec::kJson) return AddJson(field, fmt::format("{}", value));
  ProtoWriter writer;
  writer.Double(field.number, value);
  fields_ += writer.bytes();
  return *this;
}

ConnectMessage& ConnectMessage::Text(ConnectField field, std::string_view text) {
  return codec_ == ConnectCodec::kJson ? AddJson(field, JsonString(text)) : AddBytes(field, text);
}

ConnectMessage& ConnectMessage::Texts(ConnectField field, std::span<const std::string> texts) {
  if (codec_ == ConnectCodec::kJson) return AddJson(field, JsonArrayOf(texts, JsonString));
  for (const std::string& text : texts) AddBytes(field, text);
  return *this;
}

ConnectMessage& ConnectMessage::Message(ConnectField field, const ConnectMessage& message) {
  if (codec_ == ConnectCodec::kJson) return AddJson(field, message.Encoded());
  return AddBytes(field, message.fields_);
}

ConnectMessage& ConnectMessage::Messages(ConnectField field,
                                         std::span<const ConnectMessage> messages) {
  if (codec_ == ConnectCodec::kJson) {
    return AddJson(field, JsonArrayOf(messages, std::mem_fn(&ConnectMessage::Encoded)));
  }
  for (const ConnectMessage& message : messages) AddBytes(field, message.fields_);
  return *this;
}

std::string ConnectMessage::Encoded() const {
  return codec_ == ConnectCodec::kJson ? "{" + fields_ + "}" : fields_;
}

ConnectMessage& ConnectMessage::AddBytes(ConnectField field, std::string_view bytes) {
  ProtoWriter writer;
  writer.Bytes(field.number, bytes);
  fields_ += writer.bytes();
  return *this;
}

ConnectMessage& ConnectMessage::AddJson(ConnectField field, std::string_view json) {
  fields_ += fmt::format("{}\"{}\":{}", fields_.empty() ? "" : ",", CamelCase(field.name), json);
  return *this;
}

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

HttpResponse ServeConnect(
    const HttpRequest& request,
    const std::function<absl::StatusOr<ConnectMessage>(ConnectCodec, std::string_view)>& call) {
  const std::string header = absl::AsciiStrToLower(request.Header("Content-Type"));
  const std::string type(Trim(std::string_view(header).substr(0, header.find(';'))));
  if (type != "application/proto" && type != "application/json") {
    HttpResponse refusal =
        ConnectError(InvalidInput("send Content-Type: application/proto or application/json"));
    refusal.status = 415;
    refusal.headers["Accept-Post"] = "application/proto, application/json";
    return refusal;
  }
  if (const std::string version = request.Header("Connect-Protocol-Version");
      !version.empty() && version != "1") {
    return ConnectError(InvalidInput("Connect-Protocol-Version must be 1"));
  }
  const absl::StatusOr<ConnectMessage> reply =
      call(type == "application/json" ? ConnectCodec::kJson : ConnectCodec::kProto, request.body);
  if (!reply.ok()) return ConnectError(reply.status());
  return {.body = reply->Encoded(), .content_type = type};
}

}  // namespace everflame
