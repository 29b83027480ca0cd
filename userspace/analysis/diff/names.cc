#include "userspace/analysis/diff/names.h"

#include <absl/container/flat_hash_map.h>
#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <map>
#include <set>

#include "userspace/analysis/diff/line_shifts.h"
#include "userspace/base/text.h"
#include "userspace/profile/frame_kind.h"
#include "userspace/profile/names.h"
#include "userspace/profile/view/source_lines.h"

namespace everflame {
namespace {

constexpr unsigned kBothSides = 3;

// lambda$main$2, {lambda()#2}, $_2, main.run.func2 and {closure#2} become lambda$main$* and so on.
std::string ClosureFamily(std::string name) {
  static const RE2 kNumber(
      R"((lambda\$[^$.]*\$|\$anonfun\$[^$.]*\$|[)e]#|\$_|\.func|\.gowrap)\d+)");
  RE2::GlobalReplace(&name, kNumber, R"(\1*)");
  return name;
}

// Decides, from the names on both sides, what each is called in the pair.
class NameMatcher {
 public:
  void AddProfile(const Profile& profile, size_t side) {
    std::vector<bool> seen(profile.functions.size());
    for (const Profile::Location& location : profile.locations) {
      for (const Profile::Line& line : location.lines) {
        if (seen[line.function]) continue;
        seen[line.function] = true;
        sides_[StableName(profile.FunctionName(line))] |= 1U << side;
      }
    }
    for (const Profile::Mapping& mapping : profile.mappings) {
      if (mapping.build_id == 0) continue;
      builds_[std::string(BaseName(profile.strings[mapping.path]))][side].insert(
          profile.strings[mapping.build_id]);
    }
  }

  // Call it once both profiles are added.
  void FindRenumberedClosures() {
    for (const auto& [name, sides] : sides_) {
      if (sides != kBothSides) unmatched_sides_[ClosureFamily(name)] |= sides;
    }
  }

  std::string Match(std::string_view written, std::string_view mapping) {
    std::string name = StableName(written);
    if (const std::optional<std::string_view> file = FileOfAddress(name)) {
      const std::string owner(file->empty() ? BaseName(mapping) : *file);
      if (AddressesAgree(name, owner, /*is_offset=*/!file->empty())) return name;
      if (owner.empty()) return "[unknown]";
      merged_files_.insert(owner);
      return owner.starts_with('[') ? owner : "[" + owner + "]";
    }
    // Go's main.cold is no clone, and its "main" is no function.
    if (name.ends_with(".cold")) {
      std::string hot = name.substr(0, name.size() - 5);
      if (sides_.contains(hot)) name = std::move(hot);
    }
    // A closure that one run merely did not sample leaves the others their numbers.
    std::string family = ClosureFamily(name);
    const auto unmatched = unmatched_sides_.find(family);
    return unmatched != unmatched_sides_.end() && unmatched->second == kBothSides ? family : name;
  }

  const std::set<std::string>& merged_files() const { return merged_files_; }

  bool IsOneBuild(std::string_view mapping) {
    const auto& [before, after] = builds_[std::string(BaseName(mapping))];
    return !before.empty() && before == after;
  }

 private:
  bool AddressesAgree(const std::string& name, const std::string& file, bool is_offset) {
    const auto& [before, after] = builds_[file];
    if (is_offset && !before.empty() && !after.empty()) return before == after;
    return sides_[name] == kBothSides;
  }

  absl::flat_hash_map<std::string, unsigned> sides_;            // A bit for each side.
  absl::flat_hash_map<std::string, unsigned> unmatched_sides_;  // By family.
  std::map<std::string, std::array<std::set<std::string>, 2>> builds_;
  std::set<std::string> merged_files_;
};

std::string DescribeMergedFiles(const std::set<std::string>& files) {
  constexpr size_t kMaxListed = 3;
  std::vector<std::string_view> listed(files.begin(), files.end());
  listed.resize(std::min(listed.size(), kMaxListed));
  return fmt::format(
      "Addresses without symbols do not line up in {}{}, so they count as one function for each "
      "file.",
      fmt::join(listed, ", "), files.size() > kMaxListed ? " and others" : "");
}

// A frame of one side: the function that both sides share, and its line there.
struct Frame {
  uint32_t function = 0;
  int32_t line = 0;
};
using Frames = std::vector<Frame>;

// By function. `lined_up.paths` are still of indices into `frames`.
std::vector<int32_t> FindLineShifts(const std::array<const Profile*, 2>& profiles,
                                    const Frames& frames, NameMatcher& matcher,
                                    LinedUpStacks& lined_up) {
  std::map<uint32_t, std::array<AmountsByLine, 2>> amounts;
  for (size_t side = 0; side < 2; ++side) {
    for (const Profile::Sample& sample : profiles[side]->samples) {
      const auto amount = static_cast<double>(sample.values[profiles[side]->default_type]);
      for (const uint32_t id : lined_up.paths[side][sample.stack]) {
        const auto [function, line] = frames[id];
        if (line > 0 && amount > 0) amounts[function][side][line] += amount;
      }
    }
  }
  std::vector<int32_t> shifts(lined_up.functions.size());
  for (const auto& [function, sides] : amounts) {
    if (matcher.IsOneBuild(lined_up.functions[function].mapping)) continue;
    shifts[function] = FindLineShift(sides[0], sides[1]);
  }
  if (std::ranges::any_of(shifts, [](int32_t shift) { return shift != 0; })) {
    lined_up.notes.emplace_back(
        "Some functions seem to have moved in their files. Their lines have the numbers of AFTER.");
  }
  return shifts;
}

// Makes `lined_up.paths` those of functions, of which each line is one.
void SplitByLines(const Frames& frames, const std::vector<int32_t>& shifts,
                  LinedUpStacks& lined_up) {
  absl::flat_hash_map<std::pair<uint32_t, int32_t>, uint32_t> ids;
  for (size_t side = 0; side < 2; ++side) {
    for (CallPath& path : lined_up.paths[side]) {
      for (uint32_t& id : path) {
        const auto [function, line] = frames[id];
        id = function;
        if (line <= 0) continue;
        const auto number = static_cast<int32_t>(
            std::clamp<int64_t>(int64_t{line} + (side == 0 ? shifts[function] : 0), 1, INT32_MAX));
        const auto [known, is_new] = ids.try_emplace({function, number}, lined_up.functions.size());
        id = known->second;
        if (!is_new) continue;
        LinedUpStacks::Function named = lined_up.functions[function];
        named.name += LineSuffix(named.name, named.file, number);
        lined_up.functions.push_back(std::move(named));
      }
    }
  }
}

}  // namespace

std::string StableName(std::string_view name) {
  static const RE2 kAtEnd(
      R"((?:\.(?:isra|part|constprop|lto_priv|llvm|__uniq|specialized|cold)\.\d+(?:\.cold)?)"
      R"(| \[clone [^\]]*\]| \(\.[a-z_]+[.0-9]*\)|::h[0-9a-f]{16}|_\[[01ij]\])+$)");
  static const RE2 kInJava(
      R"((\$\$Lambda)(?:\$\d+)?(?:[./+_](?:0x[0-9a-f]+|\d+))*|(\$[A-Z]*MH)[./+_](?:0x[0-9a-f]+|\d+))"
      R"(|(Generated[A-Za-z]*Accessor|\$Proxy)\d+)");
  std::string stable(name);
  RE2::Replace(&stable, kAtEnd, "");
  RE2::GlobalReplace(&stable, kInJava, R"(\1\2\3)");
  return stable.empty() ? std::string(name) : stable;
}

LinedUpStacks LineUpStacks(const Profile& before, const Profile& after, bool with_lines) {
  const std::array<const Profile*, 2> profiles = {&before, &after};
  NameMatcher matcher;
  for (size_t side = 0; side < 2; ++side) matcher.AddProfile(*profiles[side], side);
  matcher.FindRenumberedClosures();

  LinedUpStacks result;
  Frames frames;
  // A program may have a function of the same name as the kernel's. Folded text cannot tell.
  const bool sets_kernel_apart = !before.mappings.empty() && !after.mappings.empty();
  absl::flat_hash_map<std::pair<std::string, bool>, uint32_t> by_name;
  for (size_t side = 0; side < 2; ++side) {
    const Profile& profile = *profiles[side];
    absl::flat_hash_map<std::pair<Profile::Id, bool>, uint32_t> known;
    const auto id_of = [&](const Profile::Location& location, const Profile::Line& line) {
      const FrameSource frame = SourceOf(profile, location, line);
      const std::string_view mapping = frame.mapping;
      const bool in_kernel = sets_kernel_apart && LanguageOf(frame) == Language::kKernel;
      const auto [entry, is_new] = known.try_emplace({line.function, in_kernel});
      if (is_new) {
        const auto [named, is_new_name] = by_name.try_emplace(
            {matcher.Match(frame.name, mapping), in_kernel}, result.functions.size());
        if (is_new_name) {
          result.functions.push_back(
              {named->first.first, std::string(mapping), std::string(frame.file), OwnerOf(frame)});
        }
        entry->second = named->second;
      }
      result.functions[entry->second].inlined_by_jit |= IsInlinedByJit(profile, location, line);
      if (!with_lines) return entry->second;
      frames.push_back({entry->second, line.number});
      return static_cast<uint32_t>(frames.size() - 1);
    };
    result.paths[side] = ExpandStacks(profile, id_of);
  }
  if (with_lines) SplitByLines(frames, FindLineShifts(profiles, frames, matcher, result), result);
  if (!matcher.merged_files().empty()) {
    result.notes.push_back(DescribeMergedFiles(matcher.merged_files()));
  }
  return result;
}

}  // namespace everflame
