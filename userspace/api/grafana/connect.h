#pragma once

#include <absl/functional/function_ref.h>
#include <google/protobuf/message.h>

#include "userspace/net/server/http.h"

// Unary calls of the Connect protocol, whose messages are binary protobuf or protobuf's JSON.
namespace everflame {

HttpResponse ConnectError(const absl::Status& status);

// Checks the headers, reads the body into `request`, and sends the binary message of the type
// `response` that `call` returns. Fields that `request` does not have are skipped.
HttpResponse ServeConnect(const HttpRequest& http, google::protobuf::Message& request,
                          const google::protobuf::Descriptor& response,
                          absl::FunctionRef<absl::StatusOr<std::string>()> call);

}  // namespace everflame
