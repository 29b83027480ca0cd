#include "userspace/render/frame_kind.h"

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
  if (frame.name.find("::") != std::string_view::npos) return FrameKind::kCpp;
  return location.mapping == Profile::kNoMapping ? FrameKind::kOther : FrameKind::kNative;
}

}  // namespace everflame
