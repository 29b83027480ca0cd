#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "userspace/net/server/http.h"

// Unary calls of the Connect protocol, whose messages are binary protobuf or protobuf's JSON.
namespace everflame {

enum class ConnectCodec { kProto, kJson };

struct ConnectField {
  uint32_t number = 0;
  const char* name = "";  // As in a .proto file. JSON also spells it in camel case.
};

// A field of a request, and where its value goes.
struct ConnectInput {
  struct Enum {
    int64_t* value = nullptr;
    std::span<const char* const> names;  // By value.
  };
  // A filter that is not implemented. To ignore it would be to answer another question.
  struct Refused {};

  ConnectField field;
  std::variant<int64_t*, double*, std::string*, std::vector<std::string>*, Enum, Refused> target;
};

// Fields that are not listed are skipped.
absl::Status ReadConnectMessage(ConnectCodec codec, std::string_view message,
                                std::span<const ConnectInput> inputs);

// A reply, or a part of one. Set each field once at most.
class ConnectMessage {
 public:
  explicit ConnectMessage(ConnectCodec codec) : codec_(codec) {}

  ConnectMessage& Integer(ConnectField field, int64_t value);
  ConnectMessage& Integers(ConnectField field, std::span<const int64_t> values);
  ConnectMessage& Real(ConnectField field, double value);
  ConnectMessage& Text(ConnectField field, std::string_view text);
  ConnectMessage& Texts(ConnectField field, std::span<const std::string> texts);
  ConnectMessage& Message(ConnectField field, const ConnectMessage& message);
  ConnectMessage& Messages(ConnectField field, std::span<const ConnectMessage> messages);

  std::string Encoded() const;

 private:
  ConnectMessage& AddBytes(ConnectField field, std::string_view bytes);
  ConnectMessage& AddJson(ConnectField field, std::string_view json);

  ConnectCodec codec_;
  std::string fields_;
};

HttpResponse ConnectError(const absl::Status& status);

// Checks a request's headers, and answers with what `call` makes of its message.
HttpResponse ServeConnect(
    const HttpRequest& request,
    const std::function<absl::StatusOr<ConnectMessage>(ConnectCodec, std::string_view)>& call);

}  // namespace everflame
