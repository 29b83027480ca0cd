#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <utility>

namespace everflame {

// Something that a frame can lie in: a file, the kernel, or a piece of generated code. It is
// immutable and always owned by a shared_ptr, so that a stack can outlive its process.
class Code : public std::enable_shared_from_this<Code> {
 public:
  enum class Kind : uint8_t {
    kFile,       // A FileCode. A frame's position is an ELF address.
    kKernel,     // The position is a kernel address.
    kNamed,      // A NamedCode. The position is a source line, or 0.
    kGenerated,  // A GeneratedCode. The position is a process address.
  };

  explicit Code(Kind kind) : kind_(kind) {}
  virtual ~Code() = default;

  Kind kind() const { return kind_; }

 private:
  Kind kind_;
};

// Code whose name a runtime told us when the sample was taken.
struct NamedCode final : Code {
  NamedCode(const char* mapping_name, std::string function_name, std::string file_name = {})
      : Code(Kind::kNamed),
        mapping(mapping_name),
        name(std::move(function_name)),
        file(std::move(file_name)) {}

  const char* mapping;  // A literal such as "[jit]", which stands for the mapping's path.
  std::string name;
  std::string file;
};

// Generated code that had no name when the sample was taken.
class GeneratedCode : public Code {
 public:
  GeneratedCode() : Code(Kind::kGenerated) {}

  // A second try, once sampling has stopped. Null if there is still no name.
  virtual std::shared_ptr<const NamedCode> FindLate(uint64_t /*address*/) const { return nullptr; }
};

// In a caller's frame, an address lies inside the call instruction: the return address less one.
struct Frame {
  const Code* code = nullptr;
  uint64_t position = 0;

  bool operator==(const Frame&) const = default;
};

}  // namespace everflame
