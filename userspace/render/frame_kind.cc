#include "userspace/render/frame_kind.h"

#include <utility>

#include "userspace/profile/names.h"

namespace everflame {
namespace {

// "0x7f12", "libfoo.so+0x1a2b0" or "[unknown]".
bool IsUnnamed(std::string_view name) {
  const std::string_view before_digits =
      name.substr(0, name.find_last_not_of("0123456789abcdef") + 1);
  return before_digits == "0x" || before_digits.ends_with("+0x") || name == "[unknown]";
}

std::optional<FrameKind> KindOfMapping(std::string_view path, bool inlined) {
  static constexpr std::pair<std::string_view, FrameKind> kKinds[] = {
      {names::kKernelMapping, FrameKind::kKernel},
      {"[kernel.kallsyms]", FrameKind::kKernel},  // perf's name for it.
      {names::kJitMapping, FrameKind::kJit},
      {names::kJavaCompiledMapping, FrameKind::kJavaCompiled},
      {names::kJavaInlinedMapping, FrameKind::kJavaInlined},
      {names::kJavaInterpretedMapping, FrameKind::kJavaInterpreted},
      {names::kJavaStubMapping, FrameKind::kJavaStub},
      {names::kLabelMapping, FrameKind::kLabel},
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
  const std::string_view name = profile.FunctionName(line);
  const bool inlined = &line != &location.lines.back();
  std::optional<FrameKind> by_mapping;
  if (location.mapping != Profile::kNoMapping) {
    by_mapping = KindOfMapping(profile.strings[profile.mappings[location.mapping].path], inlined);
  }
  if (by_mapping == FrameKind::kLabel || by_mapping == FrameKind::kKernel) return *by_mapping;
  if (name == names::kTruncatedFrame || name == names::kNoStackFrame) return FrameKind::kTruncated;
  if (IsUnnamed(name)) return FrameKind::kUnnamed;
  if (by_mapping) return *by_mapping;
  if (inlined) return FrameKind::kInlined;

  const std::string_view file = profile.strings[profile.functions[line.function].file];
  const bool go_assembly = file.ends_with(".s") && name.find('.') != std::string_view::npos;
  if (file.ends_with(".go") || go_assembly) return FrameKind::kGo;
  if (name.find("::") != std::string_view::npos) return FrameKind::kCpp;
  return location.mapping == Profile::kNoMapping ? FrameKind::kOther : FrameKind::kNative;
}

}  // namespace everflame
