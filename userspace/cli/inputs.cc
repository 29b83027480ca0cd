#include "userspace/cli/inputs.h"

#include <spdlog/spdlog.h>

#include "userspace/base/text.h"
#include "userspace/profile/codec/folded.h"
#include "userspace/profile/codec/load.h"
#include "userspace/profile/fractions.h"
#include "userspace/profile/merge.h"
#include "userspace/profile/time/cut.h"
#include "userspace/profile/view/negative_values.h"

namespace everflame {
namespace {

void WarnOfInput(const std::string& path, const std::string& note) {
  spdlog::warn("{}: {}", NameOfInput(path), ToPrintable(note));
}

absl::StatusOr<Profile> LoadAsWritten(const std::string& path) try {
  absl::StatusOr<Profile> profile = LoadProfile(path);
  if (!profile.ok()) return Failure("{}", Message(profile.status()));
  if (HasOnlyFoldedCounts(*profile)) {
    for (const std::string& note : profile->comments) WarnOfInput(path, note);
  }
  return profile;
} catch (const std::bad_alloc&) {
  return Failure("{}: too little memory to read it; raise `ulimit -v`, or use a larger machine",
                 NameOfInput(path));
}

absl::Status RefuseMixedInputs(const std::string& folded, const std::string& other) {
  return Failure(
      "cannot merge {0} with {1}: folded counts have no unit, and may be samples, microseconds or "
      "bytes; first turn {1} into folded text of the same kind, with `everflame convert {1} --type "
      "TYPE -o FILE.folded`",
      NameOfInput(folded), NameOfInput(other));
}

// Gives the sum so far and its next part the finer of their units.
absl::Status AlignFractions(ProfileMerger& merger, Profile& part) {
  const FractionUnit ours = FractionUnitOf(merger.partial_sum().types[0].unit);
  const FractionUnit theirs = FractionUnitOf(part.types[0].unit);
  if (theirs.per_count <= ours.per_count) return ScaleToUnit(part, ours);
  Profile sum = std::exchange(merger, {}).Build();
  RETURN_IF_ERROR(ScaleToUnit(sum, theirs));
  return merger.Add(sum);
}

absl::Status CannotCut(const std::string& name, const absl::Status& why) {
  return Failure("cannot apply --from and --to to {}: {}", name, Message(why));
}

absl::StatusOr<Profile> PartOf(Profile profile, const Cut& cut, const std::string& name) {
  if (cut.is_whole()) return profile;
  absl::StatusOr<Profile> part = ApplyCut(profile, cut);
  if (!part.ok()) return CannotCut(name, part.status());
  return part;
}

absl::StatusOr<Profile> LoadPart(const std::string& path, const Cut& cut) {
  ASSIGN_OR_RETURN(Profile profile, LoadAsWritten(path));
  return PartOf(std::move(profile), cut, NameOfInput(path));
}

}  // namespace

absl::StatusOr<Profile> LoadInput(const std::string& path, const CutFlags& flags) {
  ASSIGN_OR_RETURN(const Cut cut, Cut::Parse(flags.from, flags.to));
  ASSIGN_OR_RETURN(Profile profile, LoadPart(path, cut));
  if (!HasNegativeValues(profile)) return profile;
  profile = IncreasesOf(std::move(profile));
  WarnOfInput(path, profile.comments.front());
  return profile;
}

absl::StatusOr<Profile> LoadMergedInputs(const std::vector<std::string>& paths,
                                         const CutFlags& flags) {
  ASSIGN_OR_RETURN(const Cut cut, Cut::Parse(flags.from, flags.to));
  if (paths.size() == 1) return LoadPart(paths[0], cut);
  ProfileMerger merger;
  std::optional<bool> all_folded;
  for (const std::string& path : paths) {
    ASSIGN_OR_RETURN(Profile part, LoadAsWritten(path));
    if (!cut.is_whole() && !part.has_all_moments) {
      return CannotCut(NameOfInput(path), CheckHasAllMoments(part));
    }
    const bool is_folded = HasOnlyFoldedCounts(part);
    if (all_folded.value_or(is_folded) != is_folded) {
      return is_folded ? RefuseMixedInputs(path, paths[0]) : RefuseMixedInputs(paths[0], path);
    }
    absl::Status status;
    if (all_folded == true && part.types.size() != merger.partial_sum().types.size()) {
      status = Failure("a comparison cannot be merged with a profile; convert one side first");
    } else if (all_folded == true) {
      status = AlignFractions(merger, part);
    }
    if (status.ok()) status = merger.Add(part);
    if (!status.ok()) return Failure("{}: {}", NameOfInput(path), Message(status));
    all_folded = is_folded;
  }
  return PartOf(std::move(merger).Build(), cut, "their sum");
}

}  // namespace everflame
