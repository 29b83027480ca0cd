#pragma once

#include <cstring>
#include <string>
#include <string_view>
#include <vector>

#include "userspace/base/byte_reader.h"
#include "userspace/base/status.h"

namespace everflame::fuzz {

using Inputs = std::vector<std::string>;
using Parts = std::vector<std::string_view>;

struct Target {
  std::string_view name;
  int quick_runs = 0;  // About a second's worth.
  // Returns whether the input led to the parser's deepest work. Every seed must.
  bool (*run)(std::string_view input) = nullptr;
  Inputs (*seeds)() = nullptr;
  // For input that is full of offsets, which moving a byte would spoil: what to change in place.
  Parts (*parts)(std::string_view input) = nullptr;
};

std::vector<Target> ApiTargets();
std::vector<Target> BinaryTargets();
std::vector<Target> CodeTargets();
std::vector<Target> ConfigTargets();
std::vector<Target> HttpTargets();
std::vector<Target> JvmTargets();
std::vector<Target> KubernetesTargets();
std::vector<Target> ProcessTargets();
std::vector<Target> ProfileTargets();
std::vector<Target> ReportTargets();
std::vector<Target> WalkerTargets();

[[noreturn]] void FailProperty(const char* property, const char* file, int line);

// Lets ASan check each byte of a view, or of text behind a pointer that may be stale.
void Touch(std::string_view text);

// Whether it is OK. An error must be fit for a terminal.
bool IsAccepted(const absl::Status& status);

// A file whose path is relative to the repository.
std::string ReadSourceFile(const std::string& path);
// A program that CMakeLists.txt builds from programs/.
std::string ProgramPath(const std::string& name);

template <typename T>
std::string RawBytes(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof(value)};
}

inline std::string_view AsText(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

}  // namespace everflame::fuzz

#define REQUIRE(...) \
  ((__VA_ARGS__) ? void() : ::everflame::fuzz::FailProperty(#__VA_ARGS__, __FILE__, __LINE__))
