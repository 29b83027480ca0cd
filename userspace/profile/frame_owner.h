#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "userspace/profile/profile.h"

// Whose code a frame is. A name is read only by the rules of the language that its mapping and its
// source file show: `io.Copy` is Go's own, and `io.shop.Cart.add` is somebody's Java.
namespace everflame {

struct FrameSource {
  std::string_view mapping;  // The path; empty if there is none.
  std::string_view name;
  std::string_view system_name;
  std::string_view file;
};

FrameSource SourceOf(const Profile& profile, const Profile::Location& location,
                     const Profile::Line& line);

// kUnknown is for folded text, which has no mappings, and for code that only a perf map names.
enum class Language : uint8_t { kUnknown, kNative, kGo, kJava, kKernel, kLabel };

Language LanguageOf(const FrameSource& frame);

// kLibrary is libc, an allocator, a virtual machine or a language's own library, all of which only
// carry out what their caller asked for. kLabel is a root frame that a view made from a label.
enum class Owner : uint8_t { kProgram, kLibrary, kKernel, kLabel };

Owner OwnerOf(const FrameSource& frame);

// For "libfoo.so+0x1a2b0" that is "libfoo.so", and for "0x7f12" it is empty.
std::optional<std::string_view> FileOfAddress(std::string_view name);

// "0x7f12", "libfoo.so+0x1a2b0" or "[unknown]".
bool IsUnnamed(std::string_view name);

// OwnerOf for the frames of one profile. It reads a function once, however many stacks it is in.
class FrameOwners {
 public:
  explicit FrameOwners(const Profile& profile)
      : profile_(profile), known_(profile.functions.size()) {}

  Owner Of(const Profile::Location& location, const Profile::Line& line);

  // The name of the program's innermost function. Failing that, of the innermost one outside the
  // kernel, or else of the leaf. 0 if the stack has no function.
  Profile::StringId SiteOf(const Profile::Stack& stack);

 private:
  struct Known {
    bool is_read = false;
    Owner owner = Owner::kProgram;
    Profile::Id mapping = 0;
  };

  const Profile& profile_;
  std::vector<Known> known_;  // By function.
};

}  // namespace everflame
