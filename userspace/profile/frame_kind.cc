#include "userspace/profile/frame_kind.h"

#include <utility>

#include "userspace/profile/frame_owner.h"
#include "userspace/profile/names.h"

namespace everflame {
namespace {

std::optional<FrameKind> KindOfMapping(std::string_view path, bool inlined) {
  static constexpr std::pair<std::string_view, FrameKind> kKinds[] = {
      {names::kJitMapping, FrameKind::kJit},
      {names::kJavaCompiledMapping, FrameKind::kJavaCompiled},
      {names::kJavaInlinedMapping, FrameKind::kJavaInlined},
      {names::kJavaInterpretedMapping, FrameKind::kJavaInterpreted},
      {names::kJavaStubMapping, FrameKind::kJavaStub},
  };
  for (const auto& [known, kind] : kKinds) {
    if (path != known) continue;
    return kind == FrameKind::kJavaCompiled && inlined ? FrameKind::kJavaInlined : kind;
  }
  return std::nullopt;
}

// All that is guessed from a name. Folded text, and some profilers' files, have nothing else.
std::optional<FrameKind> GuessKindFromName(std::string_view name) {
  if (name.ends_with("_[i]")) return FrameKind::kJavaInlined;  // As async-profiler writes it.
  if (name.find("::") != std::string_view::npos) return FrameKind::kCpp;
  return std::nullopt;
}

// Itanium's nested names, which are those in a namespace or a class, and Rust's own scheme.
bool IsMangledWithScope(std::string_view system_name) {
  return system_name.starts_with("_ZN") || system_name.starts_with("_RN");
}

}  // namespace

FrameKind KindOfFrame(const Profile& profile, const Profile::Location& location,
                      const Profile::Line& line) {
  const FrameSource frame = SourceOf(profile, location, line);
  const Language language = LanguageOf(frame);
  const bool inlined = &line != &location.lines.back();
  if (language == Language::kLabel) return FrameKind::kLabel;
  if (language == Language::kKernel) return FrameKind::kKernel;
  if (frame.name == names::kTruncatedFrame || frame.name == names::kNoStackFrame)
    return FrameKind::kTruncated;
  if (IsUnnamed(frame.name)) return FrameKind::kUnnamed;
  if (const std::optional<FrameKind> kind = KindOfMapping(frame.mapping, inlined)) return *kind;
  if (inlined) return FrameKind::kInlined;
  if (language == Language::kGo) return FrameKind::kGo;
  if (IsMangledWithScope(frame.system_name) || GuessKindFromName(frame.name) == FrameKind::kCpp) {
    return FrameKind::kCpp;
  }
  return location.mapping == Profile::kNoMapping ? FrameKind::kOther : FrameKind::kNative;
}

bool IsInlinedByJit(const Profile& profile, const Profile::Location& location,
                    const Profile::Line& line) {
  const FrameSource frame = SourceOf(profile, location, line);
  return KindOfMapping(frame.mapping, &line != &location.lines.back()) == FrameKind::kJavaInlined ||
         GuessKindFromName(frame.name) == FrameKind::kJavaInlined;
}

}  // namespace everflame
