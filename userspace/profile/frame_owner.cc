#include "userspace/profile/frame_owner.h"

#include <re2/re2.h>

#include <string>

#include "userspace/base/text.h"
#include "userspace/profile/names.h"
#include "userspace/profile/view/source_lines.h"

namespace everflame {
namespace {

// All of these match the beginning of a name.

constexpr const char* kLibraryFiles =
    R"(lib(?:c|m|dl|pthread|rt|stdc\+\+|c\+\+|c\+\+abi|gcc_s|jemalloc|tcmalloc\w*|mimalloc|)"
    R"(jvm|java|jli|jimage|nio|net)(?:\.so|\.musl|-[0-9])|libstd-[0-9a-f]+\.so|)"
    R"(ld-(?:linux|musl|[0-9])|\[vdso\]|\[java:stub\])";

// Other profilers write slashes.
constexpr const char* kJavaLibrary = R"((?:java|javax|jdk|sun|com[./]sun|scala|kotlin)[./])";

// A program's module may be called anything else, even without a dot.
constexpr const char* kGoPackages =
    R"((?:archive|bufio|bytes|cmp|compress|container|context|crypto|database|encoding|errors|fmt|)"
    R"(hash|html|internal|io|iter|log|maps|math|mime|net|os|path|reflect|regexp|runtime|slices|)"
    R"(sort|strconv|strings|sync|syscall|text|time|unicode|unique|vendor))";

// Templates are compiled into the program's own file, and static linking puts the rest there too.
constexpr const char* kNativeLibrary =
    R"(std::|absl::|__|pthread_|operator (?:new|delete)|JVM_|Java_(?:java|jdk|sun)_|.*@plt$|)"
    R"((?:_int_|je_|tc_|mi_)?(?:malloc|calloc|realloc|free)$|mem(?:cpy|move|set|cmp)$)";
// Cython and gfortran begin the names of a program's own functions like this.
constexpr const char* kNativeProgram = R"(__pyx_|__\w+_MOD_)";
// In C++, these are anybody's namespaces.
constexpr const char* kRustLibrary = R"(<?(?:std|core|alloc|hashbrown|parking_lot\w*)::)";

bool BeginsWith(std::string_view text, const RE2& pattern) {
  return pattern.Match({text.data(), text.size()}, 0, text.size(), RE2::ANCHOR_START, nullptr, 0);
}

bool IsRust(const FrameSource& frame) {
  static const RE2 kMangled(R"(_R|_ZN.*17h[0-9a-f]{16}E)");
  return frame.file.ends_with(".rs") || BeginsWith(frame.system_name, kMangled);
}

bool IsOfNativeLibrary(const FrameSource& frame) {
  static const RE2 kLibrary(kNativeLibrary);
  static const RE2 kProgram(kNativeProgram);
  static const RE2 kRust(kRustLibrary);
  if (BeginsWith(frame.name, kLibrary)) return !BeginsWith(frame.name, kProgram);
  const bool has_only_a_name = frame.file.empty() && frame.system_name.empty();
  return BeginsWith(frame.name, kRust) && (has_only_a_name || IsRust(frame));
}

bool IsOfLibrary(const FrameSource& frame, Language language) {
  static const RE2 kFiles(kLibraryFiles);
  static const RE2 kJava(kJavaLibrary);
  static const RE2 kGo(std::string(kGoPackages) + "[./]");
  // Go's names have one word after the package, or a type and a method; Java's have a class too.
  static const RE2 kSurelyGo(std::string(kGoPackages) +
                             R"((?:/[a-z0-9]+)*\.(?:\(|\w+$|\w+\.(?:func\d|abi0)))");
  if (BeginsWith(BaseName(frame.mapping), kFiles)) return true;
  if (frame.name == names::kTruncatedFrame || frame.name == names::kPrunedFrame ||
      frame.name == "[unknown]") {
    return true;
  }
  if (language == Language::kJava) return BeginsWith(frame.name, kJava);
  if (language == Language::kGo) return BeginsWith(frame.name, kGo);
  // A Go program that another profiler recorded may lack its source files.
  if (IsOfNativeLibrary(frame) || BeginsWith(frame.name, kSurelyGo)) return true;
  return language == Language::kUnknown && BeginsWith(frame.name, kJava);
}

}  // namespace

FrameSource SourceOf(const Profile& profile, const Profile::Location& location,
                     const Profile::Line& line) {
  const Profile::Function& function = profile.functions[line.function];
  const Profile::StringId path =
      location.mapping == Profile::kNoMapping ? 0 : profile.mappings[location.mapping].path;
  return {profile.strings[path], profile.strings[function.name],
          profile.strings[function.system_name], profile.strings[function.file]};
}

Language LanguageOf(const FrameSource& frame) {
  if (frame.mapping.starts_with("[kernel")) return Language::kKernel;  // perf adds ".kallsyms".
  if (frame.mapping == names::kLabelMapping) return Language::kLabel;
  if (frame.mapping.starts_with("[java:")) return Language::kJava;
  const bool go_assembly =
      frame.file.ends_with(".s") && frame.name.find('.') != std::string_view::npos;
  if (frame.file.ends_with(".go") || go_assembly) return Language::kGo;
  if (frame.file.ends_with(".java")) return Language::kJava;
  return frame.mapping.empty() || frame.mapping == names::kJitMapping ? Language::kUnknown
                                                                      : Language::kNative;
}

Owner OwnerOf(const FrameSource& frame) {
  const Language language = LanguageOf(frame);
  if (language == Language::kKernel) return Owner::kKernel;
  if (language == Language::kLabel) return Owner::kLabel;
  FrameSource function = frame;
  function.name = WithoutLine(frame.name);
  return IsOfLibrary(function, language) ? Owner::kLibrary : Owner::kProgram;
}

std::optional<std::string_view> FileOfAddress(std::string_view name) {
  name = name.substr(0, name.find_last_not_of("0123456789abcdef") + 1);
  if (name == "0x") return "";
  if (!name.ends_with("+0x")) return std::nullopt;
  return name.substr(0, name.size() - 3);
}

bool IsUnnamed(std::string_view name) { return FileOfAddress(name) || name == "[unknown]"; }

Owner FrameOwners::Of(const Profile::Location& location, const Profile::Line& line) {
  Known& known = known_[line.function];
  if (!known.is_read || known.mapping != location.mapping) {
    known = {true, OwnerOf(SourceOf(profile_, location, line)), location.mapping};
  }
  return known.owner;
}

Profile::StringId FrameOwners::SiteOf(const Profile::Stack& stack) {
  Profile::StringId leaf = 0;
  Profile::StringId in_library = 0;
  for (const Profile::Id id : stack) {
    const Profile::Location& location = profile_.locations[id];
    for (const Profile::Line& line : location.lines) {
      const Owner owner = Of(location, line);
      if (owner == Owner::kLabel || profile_.FunctionName(line) == names::kNoStackFrame) continue;
      const Profile::StringId name = profile_.functions[line.function].name;
      if (owner == Owner::kProgram) return name;
      if (leaf == 0) leaf = name;
      if (in_library == 0 && owner == Owner::kLibrary) in_library = name;
    }
  }
  return in_library != 0 ? in_library : leaf;
}

}  // namespace everflame
