#include "userspace/analysis/diff/diff.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "userspace/analysis/diff/causes.h"
#include "userspace/analysis/diff/inlining.h"
#include "userspace/analysis/diff/time.h"
#include "userspace/analysis/sample_units.h"
#include "userspace/base/text.h"
#include "userspace/profile/builder.h"
#include "userspace/profile/fractions.h"
#include "userspace/profile/names.h"
#include "userspace/profile/view/source_lines.h"

namespace everflame {
namespace {

constexpr size_t kMaxChanges = 32;
constexpr std::string_view kJitCompiler = "CompileBroker::compiler_thread_loop";
constexpr std::string_view kUnsteadyNote =
    "Page faults and JIT compilation changed, but they vary so much between runs that they count "
    "only in "
    "the total. --drift 0 judges them too.";
constexpr std::array<const char*, 2> kSideNames = {"BEFORE", "AFTER"};

struct DiffSide {
  Profile profile;  // Its default type is the one compared.
  std::string unit;
  double to_unit = 1;
  double scale = 1;  // From the profile's values to the diff's amounts.
  TimeWeights time;

  const std::string& type() const { return profile.types[profile.default_type].name; }
  bool is_level() const { return profile.types[profile.default_type].is_level; }
};
using DiffSides = std::array<DiffSide, 2>;

// A level has no rate, and does not grow with the length of a recording.
bool ComparesLevels(const DiffSides& sides) { return sides[0].is_level() || sides[1].is_level(); }

// Empty if each side has to use its own default.
std::string SharedType(const Profile& before, const Profile& after) {
  for (const std::string& name :
       {before.types[before.default_type].name, after.types[after.default_type].name}) {
    // Counts of samples are comparable only at one rate, which only the user may know.
    if (name != names::kSamples && before.FindType(name) && after.FindType(name)) return name;
  }
  return {};
}

absl::StatusOr<DiffSides> ChooseSides(const Profile& before, const Profile& after,
                                      const DiffOptions& options, std::vector<std::string>& notes) {
  if (before.types.empty() || after.types.empty()) {
    return Failure("{} has no sample types", kSideNames[before.types.empty() ? 0 : 1]);
  }
  View view = options.view;
  view.lines = false;  // Functions are lined up first.
  if (view.type.empty()) view.type = SharedType(before, after);
  DiffSides sides;
  for (size_t i = 0; i < 2; ++i) {
    absl::StatusOr<Profile> viewed = ApplyView(i == 0 ? before : after, view);
    if (!viewed.ok()) return InvalidInput("{}: {}", kSideNames[i], Message(viewed.status()));
    DiffSide& side = sides[i];
    side.profile = *std::move(viewed);
    const BaseUnit base = BaseUnitOf(side.profile.types[side.profile.default_type].unit);
    side.unit = base.name;
    side.to_unit = base.factor;
  }
  ASSIGN_OR_RETURN(auto times,
                   EvenOutTime({&sides[0].profile, &sides[1].profile}, options.asked_ns, notes));
  for (size_t i = 0; i < 2; ++i) {
    DiffSide& side = sides[i];
    side.time = std::move(times[i]);
    side.scale = side.to_unit * side.time.largest;
    if (!options.per_second || ComparesLevels(sides)) continue;
    if (side.profile.duration_ns <= 0) {
      return InvalidInput(
          "{} does not say how long it was recorded, so it has no amounts per second; compare "
          "absolute amounts instead",
          kSideNames[i]);
    }
    side.scale *= 1e9 / static_cast<double>(side.time.duration_ns);
  }
  if (sides[0].unit != sides[1].unit) {
    return InvalidInput(
        "cannot compare {} in {} with {} in {}; name a type that both have with --type, such as "
        "samples if both were sampled at one rate",
        ToPrintable(sides[0].type()), ToPrintable(sides[0].unit), ToPrintable(sides[1].type()),
        ToPrintable(sides[1].unit));
  }
  return sides;
}

// The last thread of a process to end frees all its memory, under whatever it was waiting in.
// Chance picks that thread, so an exit has no callers here.
void DropCallersOfExit(const std::vector<LinedUpStacks::Function>& functions, CallPath& path) {
  const auto exit = std::ranges::find_if(path, [&](uint32_t id) {
    return functions[id].name == "do_exit" && functions[id].owner == Owner::kKernel;
  });
  if (exit == path.end()) return;
  const auto is_label = [&](uint32_t id) { return functions[id].owner == Owner::kLabel; };
  path.erase(std::find_if_not(path.begin(), exit, is_label), exit);
}

PairedStacks PairStacks(const DiffSides& sides, bool with_lines, std::vector<std::string>& notes) {
  LinedUpStacks lined_up = LineUpStacks(sides[0].profile, sides[1].profile, with_lines);
  notes.insert(notes.end(), lined_up.notes.begin(), lined_up.notes.end());
  PairedStacks pair{.functions = std::move(lined_up.functions)};
  const auto no_stack = static_cast<uint32_t>(pair.functions.size());
  pair.functions.push_back({.name = std::string(names::kNoStackFrame)});
  for (size_t i = 0; i < 2; ++i) {
    const Profile& profile = sides[i].profile;
    std::vector<double> sums(profile.stacks.size());
    for (const Profile::Sample& sample : profile.samples) {
      sums[sample.stack] += sides[i].time.by_label_set[sample.labels] *
                            std::max(0.0, static_cast<double>(sample.values[profile.default_type]));
    }
    for (size_t stack = 0; stack < sums.size(); ++stack) {
      if (sums[stack] == 0) continue;
      CallPath& path = lined_up.paths[i][stack];
      if (path.empty()) path = {no_stack};
      DropCallersOfExit(pair.functions, path);
      const double amount = sums[stack] * sides[i].scale;
      pair.stacks.push_back({std::move(path), {i == 0 ? amount : 0, i == 0 ? 0 : amount}});
    }
  }
  // The calls inside a file without symbols are one frame, however many each build makes.
  JoinStacks(pair, [&](uint32_t caller, uint32_t function) {
    return caller == function && pair.functions[function].name.starts_with('[');
  });
  return pair;
}

// Time without a stack was taken from functions, but nothing tells from which. Where the sides have
// different shares of it, a function may seem to change by `factor` though it has not.
struct Coverage {
  double factor = 1;
  bool shows_functions = true;  // Otherwise too few stacks were seen to compare any.
};

Coverage FindCoverage(const PairedStacks& pair, std::vector<std::string>& notes) {
  constexpr double kLeastShare = 0.1;
  const Diff::Amounts seen = ShareWithStacks(pair);
  const double least = std::min(seen.before, seen.after);
  if (least <= 0.9) {
    notes.push_back(fmt::format(
        "No stack was seen for {:.0f} % of BEFORE and {:.0f} % of AFTER. That part counts only in "
        "the total{}.",
        100 * (1 - seen.before), 100 * (1 - seen.after),
        least < kLeastShare ? ", and the rest is too little to compare functions" : ""));
  }
  if (least < kLeastShare) return {.shows_functions = false};
  return {.factor = seen.after / seen.before};
}

// Whether both sides are JVMs whose compilers are still at work.
bool IsWarmingUp(const PairedStacks& pair) {
  constexpr double kLeastShare = 0.01;
  const auto is_compiler = [&](uint32_t id) {
    return WithoutLine(pair.functions[id].name) == kJitCompiler;
  };
  Diff::Amounts total;
  Diff::Amounts compiling;
  for (const auto& [path, amounts] : pair.stacks) {
    total += amounts;
    if (std::ranges::any_of(path, is_compiler)) compiling += amounts;
  }
  return compiling.before > kLeastShare * total.before &&
         compiling.after > kLeastShare * total.after;
}

NoiseModel FitNoise(const DiffSides& sides, const PairedStacks& pair, const Diff& diff,
                    Coverage coverage, const DiffOptions& options) {
  const auto weight = [](const DiffSide& side) {
    return SampleWeight(side.profile, side.profile.default_type) * side.scale;
  };
  // A side without samples has only the other's word for what one weighs.
  // On the side that saw fewer stacks, each may stand for more.
  const double before =
      weight(sides[diff.total.before > 0 ? 0 : 1]) * std::max(1.0, coverage.factor);
  const double after = weight(sides[diff.total.after > 0 ? 1 : 0]) / std::min(1.0, coverage.factor);
  NoiseModel noise{.coarse = std::max(before, after), .fine = std::min(before, after)};

  // Wrappers repeat one comparison, and a part with too few samples cannot be a false finding.
  std::set<std::pair<double, double>> compared;
  for (const Diff::Amounts sum : SumParts(pair)) {
    if (noise.Differ(0, sum.before + sum.after)) compared.emplace(sum.before, sum.after);
  }
  noise.z = ZForComparisons(compared.size() + 1);
  if (diff.unit == "nanoseconds") {
    const double shorter_ns = std::min(diff.total.before * sides[0].to_unit / sides[0].scale,
                                       diff.total.after * sides[1].to_unit / sides[1].scale);
    noise.drift = DriftForSeconds(shorter_ns / 1e9, IsWarmingUp(pair));
  }
  noise.drift = options.drift.value_or(noise.drift);
  return noise;
}

Diff::Gate DecideByParts(const PairedStacks& pair, const std::vector<Diff::Change>& changes,
                         const Diff& diff, Coverage coverage, double fraction) {
  Diff::Gate gate{.fraction = fraction};
  const auto decide = [&](Diff::Amounts amounts, const std::string& function) {
    const double before = amounts.before * (function.empty() ? 1 : std::max(1.0, coverage.factor));
    if (gate.tripped || amounts.after - before <= fraction * diff.total.before ||
        !diff.noise.Differ(before, amounts.after)) {
      return;
    }
    gate = {fraction, true, function, amounts.change()};
  };
  // In the order that explains best.
  for (const Diff::Change& change : changes) decide(change.amounts, change.function);
  decide(diff.total, "");
  if (!coverage.shows_functions) return gate;
  const std::vector<Diff::Amounts> sums = SumParts(pair);
  for (uint32_t part = 0; part < sums.size(); ++part) {
    // What grew in a library has its row, or has only moved there from another call.
    const LinedUpStacks::Function& function = pair.functions[FunctionOfPart(part)];
    if (function.owner == Owner::kLibrary || function.owner == Owner::kKernel) continue;
    if (function.name != names::kNoStackFrame) decide(sums[part], function.name);
  }
  return gate;
}

// The cost of a page fault depends on the hypervisor, and how much a JVM compiles on chance.
PairedStacks SteadyStacks(PairedStacks pair) {
  const auto is_unsteady = [&](uint32_t id) {
    const std::string_view name = WithoutLine(pair.functions[id].name);
    return name == "asm_exc_page_fault" || name == kJitCompiler;
  };
  std::erase_if(pair.stacks, [&](const PairedStacks::Stack& stack) {
    return std::ranges::any_of(stack.path, is_unsteady);
  });
  return pair;
}

std::vector<Diff::Change> FindChanges(const PairedStacks& pair, const Diff& diff,
                                      Coverage coverage) {
  if (!coverage.shows_functions) return {};
  return FindCauses(pair, diff.noise, diff.common_factor * coverage.factor, kMaxChanges);
}

// A young JVM's page faults strike whichever method first touches a part of the heap.
std::vector<Diff::Change> ListChanges(const PairedStacks& pair, Diff& diff, Coverage coverage) {
  if (diff.noise.drift == 0 || !IsWarmingUp(pair)) return FindChanges(pair, diff, coverage);
  const PairedStacks steady = SteadyStacks(pair);
  Diff::Amounts unsteady = diff.total;
  for (const auto& [path, amounts] : steady.stacks) unsteady += {-amounts.before, -amounts.after};
  if (diff.noise.Differ(unsteady.before, unsteady.after)) diff.notes.emplace_back(kUnsteadyNote);
  return FindChanges(steady, diff, coverage);
}

// The factor by which functions changed alike, beyond what their missing stacks explain.
double CommonFactorBeyond(Coverage coverage, const PairedStacks& pair, const Diff& diff) {
  const double found = coverage.shows_functions ? FindCommonFactor(pair, diff.noise) : 1;
  if (found == 1 || coverage.factor == 1) return found;
  const double beyond = found / coverage.factor;
  return diff.noise.Differ(diff.total.before, beyond * diff.total.before) ? beyond : 1;
}

Diff::Gate DecideGate(const PairedStacks& pair, Diff& diff, Coverage coverage, double fraction) {
  Diff::Gate gate = DecideByParts(pair, diff.changes, diff, coverage, fraction);
  if (!gate.tripped || diff.noise.drift == 0) return gate;
  const PairedStacks steady = SteadyStacks(pair);
  const std::vector<Diff::Change> causes = FindChanges(steady, diff, coverage);
  Diff::Gate steady_gate = DecideByParts(steady, causes, diff, coverage, fraction);
  if (steady_gate.tripped)
    return steady_gate.function.empty() && !IsWarmingUp(pair) ? gate : steady_gate;
  if (std::ranges::count(diff.notes, kUnsteadyNote) == 0) diff.notes.emplace_back(kUnsteadyNote);
  return {.fraction = fraction};
}

void AddDiffNotes(const DiffSides& sides, Diff& diff) {
  const auto [shorter, longer] = std::minmax(sides[0].time.duration_ns, sides[1].time.duration_ns);
  if (!diff.per_second && !ComparesLevels(sides) && shorter > 0 && longer / 3 > shorter / 2) {
    diff.notes.push_back(fmt::format(
        "The recordings last {:.1f} s and {:.1f} s. For a server under steady load, compare per "
        "second.",
        static_cast<double>(sides[0].profile.duration_ns) / 1e9,
        static_cast<double>(sides[1].profile.duration_ns) / 1e9));
  }
  if (sides[0].type() != sides[1].type()) {
    diff.notes.push_back(
        fmt::format("This compares {} with {}.", sides[0].type(), sides[1].type()));
  }
  const Profile& before = sides[0].profile;
  if (diff.unit == "count" && before.period == 0 && diff.noise.coarse == 1 &&
      diff.total.before > 1e6 && std::ranges::all_of(before.samples, [&](const auto& sample) {
        return sample.values[before.default_type] >= 100;
      })) {
    diff.notes.emplace_back(
        "Each count is taken as one sample. If these are microseconds or bytes, the noise is far "
        "larger than shown: compare pprof files instead.");
  }
  if (diff.total.before == 0) diff.notes.emplace_back("BEFORE has no samples.");
  if (diff.total.after == 0) diff.notes.emplace_back("AFTER has no samples.");
  if (diff.changes.size() == kMaxChanges) {
    diff.notes.push_back(fmt::format("Only the {} clearest changes are listed.", kMaxChanges));
  }
}

Profile BuildPair(const PairedStacks& pair, const Diff& diff, bool is_level) {
  // Counts per second are mostly below one.
  const FractionUnit fraction = kFractionUnits[diff.per_second && diff.unit == "count" ? 1 : 0];
  const std::string unit = fraction.per_count > 1 ? std::string(fraction.name) : diff.unit;
  ProfileBuilder builder({{"before", unit, is_level}, {"after", unit, is_level}});
  std::vector<std::optional<Profile::Id>> locations(pair.functions.size());
  const auto location_of = [&](uint32_t id) {
    if (locations[id]) return *locations[id];
    const LinedUpStacks::Function& named = pair.functions[id];
    const std::string& mapping = named.mapping;
    const Profile::Id function = builder.AddFunction(
        {.name = builder.AddString(named.name), .file = builder.AddString(named.file)});
    return locations[id].emplace(builder.AddLocation(
        {.mapping = mapping.empty() ? Profile::kNoMapping
                                    : builder.AddMapping({.path = builder.AddString(mapping)}),
         .lines = {{.function = function}}}));
  };
  // Each rounding is carried into the next stack.
  const auto round = [&](double amount, double& carried) {
    amount *= static_cast<double>(fraction.per_count);
    const double whole = std::round(std::min(amount, 9e18) + carried);
    carried = std::clamp(carried + amount - whole, -0.49, 0.49);
    return static_cast<int64_t>(whole);
  };
  Diff::Amounts carried;
  const Profile::Id no_labels = builder.AddLabels({});
  for (const auto& [path, amounts] : pair.stacks) {
    Profile::Stack stack(path.size());
    std::transform(path.rbegin(), path.rend(), stack.begin(), location_of);
    const int64_t values[] = {round(amounts.before, carried.before),
                              round(amounts.after, carried.after)};
    builder.AddSample(builder.AddStack(stack), no_labels, values);
  }
  Profile profile = std::move(builder).Build();
  profile.default_type = 1;
  return profile;
}

absl::StatusOr<Diff> Compare(const Profile& before, const Profile& after,
                             const DiffOptions& options) {
  std::vector<std::string> notes;
  ASSIGN_OR_RETURN(const DiffSides sides, ChooseSides(before, after, options, notes));
  Diff diff{.type = sides[0].type(),
            .unit = sides[0].unit,
            .per_second = options.per_second && !ComparesLevels(sides),
            .notes = std::move(notes)};
  PairedStacks pair = PairStacks(sides, options.view.lines, diff.notes);
  for (const PairedStacks::Stack& stack : pair.stacks) diff.total += stack.amounts;
  const Coverage coverage = FindCoverage(pair, diff.notes);
  diff.noise = FitNoise(sides, pair, diff, coverage, options);
  UndoInlining(pair, diff.noise, diff.notes);
  UndoJitMoves(pair, diff.noise, diff.notes);
  diff.common_factor = CommonFactorBeyond(coverage, pair, diff);
  diff.changes = ListChanges(pair, diff, coverage);
  std::ranges::sort(diff.changes, std::greater(), [](const Diff::Change& change) {
    const double amount = change.amounts.change();
    return std::tuple(amount > 0, std::abs(amount), std::string_view(change.function));
  });
  if (options.fail_above) diff.gate = DecideGate(pair, diff, coverage, *options.fail_above);
  AddDiffNotes(sides, diff);
  diff.pair = BuildPair(pair, diff, ComparesLevels(sides));
  return diff;
}

}  // namespace

absl::StatusOr<Diff> CompareProfiles(const Profile& before, const Profile& after,
                                     const DiffOptions& options) {
  if (!options.view.lines || !options.fail_above) return Compare(before, after, options);
  // An edit within a function renumbers its lines, and that must not trip the gate.
  DiffOptions by_lines = options;
  by_lines.fail_above.reset();
  DiffOptions by_functions = options;
  by_functions.view.lines = false;
  ASSIGN_OR_RETURN(Diff diff, Compare(before, after, by_lines));
  ASSIGN_OR_RETURN(const Diff judged, Compare(before, after, by_functions));
  diff.gate = judged.gate;
  return diff;
}

}  // namespace everflame
