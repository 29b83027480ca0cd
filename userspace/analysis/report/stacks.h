#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "userspace/profile/frame_owner.h"
#include "userspace/profile/names.h"
#include "userspace/profile/profile.h"

namespace everflame::reporting {

enum class Activity : uint8_t { kApp, kGc, kJit, kVm };

// Why a stack does not name the program's own function.
enum class Opacity : uint8_t { kNone, kInterpreter, kUnnamedJit, kNoSymbols };

// What the frames of a stack say about it. String 0 stands for a frame that is missing.
struct StackFacts {
  Profile::StringId leaf = 0;
  Profile::StringId site = 0;  // The program's innermost function.
  Profile::StringId site_caller = 0;
  // Where lines are told apart, the source lines of those two frames.
  std::optional<Profile::Line> leaf_line;
  std::optional<Profile::Line> site_line;
  Activity activity = Activity::kApp;
  Opacity opacity = Opacity::kNone;
  bool in_task = false;  // Of a pool or a framework that is known.
  bool truncated = false;

  // No stack was seen, so the time belongs to no function.
  bool is_missing() const { return leaf == 0; }
};

// Reads each stack and each function once, however many samples share them.
class StackReader {
 public:
  explicit StackReader(const Profile& profile, bool with_lines = false);

  const StackFacts& Facts(Profile::Id stack) const { return facts_[stack]; }

  // A string of the profile, of a bounded length.
  std::string_view Text(Profile::StringId id) const;
  std::string_view FunctionName(Profile::StringId id) const {
    return id == 0 ? names::kNoStackFrame : Text(id);
  }

  // As they stand in `Frames`: with their lines, where those are told apart.
  std::string LeafFrame(Profile::Id stack) const;
  std::string SiteFrame(Profile::Id stack) const;

  // Innermost first, from the call that the site made.
  std::vector<std::string> Frames(Profile::Id stack) const;
  // If the very call that the site of `stack` made leads into the program in `other`, that function
  // has left `stack` by a tail call. Otherwise empty.
  std::string_view TailCaller(Profile::Id stack, Profile::Id other) const;
  // All of them, innermost first, and without lines.
  std::vector<std::string_view> Functions(Profile::Id stack) const;

  const Profile& profile() const { return profile_; }

 private:
  enum class Role : uint8_t { kUnread, kNone, kCollects, kCompiles, kInterprets };

  static Role RoleOf(const FrameSource& frame);
  template <typename Visit>
  void ForEachFrame(const Profile::Stack& stack, const Visit& visit) const;
  StackFacts ReadStack(const Profile::Stack& stack);
  std::string FrameText(Profile::StringId name, const std::optional<Profile::Line>& line) const;

  const Profile& profile_;
  const bool with_lines_;
  mutable FrameOwners owners_;
  std::vector<Role> roles_;  // By function.
  std::vector<StackFacts> facts_;
};

}  // namespace everflame::reporting
