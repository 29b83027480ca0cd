#include "userspace/analysis/report/stacks.h"

#include <re2/re2.h>

#include <algorithm>

#include "userspace/base/text.h"
#include "userspace/profile/idle.h"
#include "userspace/profile/view/source_lines.h"

namespace everflame::reporting {
namespace {

constexpr size_t kMaxTextBytes = 512;
constexpr size_t kMaxFindingFrames = 128;
constexpr std::string_view kUnnamedJitFrame = "[unnamed JIT code]";

// For Go, and for profiles without the label `activity`.
constexpr const char* kCollecting =
    R"(^(?:runtime\.(?:gcBgMarkWorker|gcAssistAlloc|bgsweep|bgscavenge)$|)"
    R"((?:ConcurrentGCThread|GangWorker|GCTaskThread)::run))";
constexpr const char* kCompiling = "CompileBroker::compiler_thread_loop";
// The loops of CPython, Ruby, PHP, Lua, Perl and V8.
constexpr const char* kInterpreting =
    R"(^(?:_?PyEval_EvalFrame|vm_exec_core|rb_vm_exec|execute_ex$|luaV_execute|Perl_runops_|)"
    R"(Builtins_InterpreterEntryTrampoline))";

}  // namespace

StackReader::Role StackReader::RoleOf(const FrameSource& frame) {
  static const RE2 kCollects(kCollecting);
  static const RE2 kInterprets(kInterpreting);
  const Language language = LanguageOf(frame);
  if (language == Language::kJava || language == Language::kKernel) return Role::kNone;
  const re2::StringPiece name(frame.name.data(), frame.name.size());
  if (RE2::PartialMatch(name, kCollects)) return Role::kCollects;
  if (RE2::PartialMatch(name, kInterprets)) return Role::kInterprets;
  return frame.name.starts_with(kCompiling) ? Role::kCompiles : Role::kNone;
}

// Innermost first, without `[no stack]` and the frames that a view made from labels.
template <typename Visit>
void StackReader::ForEachFrame(const Profile::Stack& stack, const Visit& visit) const {
  for (const Profile::Id id : stack) {
    const Profile::Location& location = profile_.locations[id];
    for (const Profile::Line& line : location.lines) {
      if (owners_.Of(location, line) != Owner::kLabel &&
          profile_.FunctionName(line) != names::kNoStackFrame) {
        visit(profile_.functions[line.function].name, location, line);
      }
    }
  }
}

StackReader::StackReader(const Profile& profile, bool with_lines)
    : profile_(profile),
      with_lines_(with_lines),
      owners_(profile),
      roles_(profile.functions.size()) {
  ErrandReader errands(profile);
  facts_.reserve(profile.stacks.size());
  for (const Profile::Stack& stack : profile.stacks) {
    const Errand errand = errands.Read(stack);
    facts_.push_back(ReadStack(stack));
    facts_.back().in_task = errand == Errand::kTask || errand == Errand::kJob;
  }
}

StackFacts StackReader::ReadStack(const Profile::Stack& stack) {
  StackFacts facts{.site = owners_.SiteOf(stack)};
  Profile::StringId outermost = 0;
  ForEachFrame(stack, [&](Profile::StringId name, const auto& location, const auto& line) {
    if (outermost == facts.site && facts.site_caller == 0) facts.site_caller = name;
    outermost = name;
    if (facts.leaf == 0) facts.leaf = name;
    if (with_lines_ && !facts.leaf_line) facts.leaf_line = line;
    if (with_lines_ && !facts.site_line && name == facts.site) facts.site_line = line;
    Role& role = roles_[line.function];
    if (role == Role::kUnread) role = RoleOf(SourceOf(profile_, location, line));
    if (role == Role::kCollects) facts.activity = Activity::kGc;
    if (role == Role::kCompiles) facts.activity = Activity::kJit;
    if (role == Role::kInterprets) facts.opacity = Opacity::kInterpreter;
  });
  facts.truncated = profile_.strings[outermost] == names::kTruncatedFrame;
  const std::string_view site = profile_.strings[facts.site];
  if (site == kUnnamedJitFrame) facts.opacity = Opacity::kUnnamedJit;
  if (facts.opacity == Opacity::kNone && IsUnnamed(site)) facts.opacity = Opacity::kNoSymbols;
  return facts;
}

std::string_view StackReader::Text(Profile::StringId id) const {
  return Utf8Prefix(profile_.strings[id], kMaxTextBytes);
}

std::string StackReader::FrameText(Profile::StringId name,
                                   const std::optional<Profile::Line>& line) const {
  std::string text(FunctionName(name));
  if (!with_lines_ || !line) return text;
  return text + LineSuffix(text, Text(profile_.functions[line->function].file), line->number);
}

std::string StackReader::LeafFrame(Profile::Id stack) const {
  return FrameText(facts_[stack].leaf, facts_[stack].leaf_line);
}

std::string StackReader::SiteFrame(Profile::Id stack) const {
  return FrameText(facts_[stack].site, facts_[stack].site_line);
}

std::string_view StackReader::TailCaller(Profile::Id stack, Profile::Id other) const {
  const auto is_own = [&](Profile::Id id) {
    const Profile::Location& location = profile_.locations[id];
    return std::ranges::any_of(location.lines, [&](const Profile::Line& line) {
      return owners_.Of(location, line) == Owner::kProgram;
    });
  };
  const auto call = std::ranges::find_if(profile_.stacks[stack], is_own);
  // Without addresses, all calls of one function look alike.
  if (call == profile_.stacks[stack].end() || profile_.locations[*call].address == 0) return {};
  const Profile::Stack& frames = profile_.stacks[other];
  const auto same = std::ranges::find(frames, *call);
  if (same == frames.end() || same == frames.begin() || !is_own(same[-1])) return {};
  return Text(profile_.functions[profile_.locations[same[-1]].lines.back().function].name);
}

std::vector<std::string_view> StackReader::Functions(Profile::Id stack) const {
  std::vector<std::string_view> names;
  ForEachFrame(profile_.stacks[stack], [&](Profile::StringId name, const auto&, const auto&) {
    names.push_back(Text(name));
  });
  return names;
}

std::vector<std::string> StackReader::Frames(Profile::Id stack) const {
  std::vector<std::string> frames;
  bool reached_site = false;
  ForEachFrame(profile_.stacks[stack],
               [&](Profile::StringId name, const auto& location, const auto& line) {
                 reached_site |= name == facts_[stack].site;
                 if (!reached_site) frames.clear();
                 if (!reached_site && owners_.Of(location, line) == Owner::kKernel) return;
                 if (frames.size() < kMaxFindingFrames) frames.push_back(FrameText(name, line));
               });
  return frames;
}

}  // namespace everflame::reporting
