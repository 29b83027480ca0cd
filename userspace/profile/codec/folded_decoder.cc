#include <absl/functional/function_ref.h>
#include <re2/re2.h>

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "userspace/base/status.h"
#include "userspace/base/text.h"
#include "userspace/profile/builder.h"
#include "userspace/profile/codec/folded.h"
#include "userspace/profile/codec/folded_line.h"
#include "userspace/profile/codec/input_limits.h"
#include "userspace/profile/fractions.h"
#include "userspace/profile/names.h"

namespace everflame {
namespace {

constexpr long double kLargestCount = INT64_MAX;

// Those that are neither blank nor comments, trimmed.
absl::Status ForEachFoldedLine(std::string_view text,
                               absl::FunctionRef<absl::Status(std::string_view, size_t)> visit) {
  // Some tools end lines with a carriage return alone.
  const char line_end = Trim(text).find('\n') != std::string_view::npos ? '\n' : '\r';
  for (size_t number = 1; !text.empty(); ++number) {
    const std::string_view line = Trim(WithoutByteOrderMark(TakeUntil(text, line_end)));
    if (line.empty() || IsFoldedComment(line)) continue;
    const absl::Status status = visit(line, number);
    if (!status.ok()) return InvalidInput("line {} {}", number, Message(status));
  }
  return absl::OkStatus();
}

bool HasCallers(std::string_view line) { return line.find(';') != std::string_view::npos; }

// What only the whole text can tell: how many columns it has, and their unit.
class FoldedSurvey {
 public:
  void AddLine(std::string_view line) {
    const std::optional<long double> last = TakeFoldedCount(line);
    if (!last) return;
    AddCount(*last, last_column_);
    AddCount(*last, both_columns_);
    if (const std::optional<long double> first = TakeFoldedCount(line)) {
      AddCount(*first, both_columns_);
      ++pairs_;
    } else {
      ++singles_;
      has_single_stack_ = has_single_stack_ || HasCallers(line);
    }
  }

  // A name may end in a number too, but not on every line. So may a stray line.
  bool is_comparison() const { return !has_single_stack_ && pairs_ > 9 * singles_; }

  FractionUnit unit() const {
    const Counts& counts = is_comparison() ? both_columns_ : last_column_;
    size_t index = counts.finest_unit;
    while (index > 0 && counts.total * kFractionUnits[index].per_count > kLargestCount) --index;
    return kFractionUnits[index];
  }

 private:
  struct Counts {
    long double total = 0;
    size_t finest_unit = 0;
  };

  static void AddCount(long double count, Counts& counts) {
    counts.total += count;
    for (; counts.finest_unit + 1 < kFractionUnits.size(); ++counts.finest_unit) {
      const long double scaled = count * kFractionUnits[counts.finest_unit].per_count;
      // A decimal fraction is rarely exact in binary.
      if (std::abs(scaled - std::rint(scaled)) <= scaled * 1e-15) break;
    }
  }

  Counts last_column_;
  Counts both_columns_;
  size_t pairs_ = 0;
  size_t singles_ = 0;
  bool has_single_stack_ = false;
};

std::vector<Profile::ValueType> FoldedTypes(bool is_comparison, FractionUnit unit) {
  const std::string name(unit.name);
  if (is_comparison) return {{"before", name}, {"after", name}};
  return {{std::string(names::kSamples), name}};
}

class FoldedDecoder {
 public:
  FoldedDecoder(bool is_comparison, FractionUnit unit)
      : unit_(unit), builder_(FoldedTypes(is_comparison, unit)), values_(is_comparison ? 2 : 1) {}

  absl::Status AddLine(std::string_view line, size_t number) {
    std::string_view frames = line;
    for (size_t column = values_.size(); column-- > 0;) {
      const std::optional<long double> count = TakeFoldedCount(frames);
      if (!count) return Skip(line, number);
      const long double value = std::rint(*count * unit_.per_count);
      if (value > kLargestCount) return InvalidInput("has a count above {}", INT64_MAX);
      if (value == 0 && *count > 0) ++rounded_away_;
      values_[column] = static_cast<int64_t>(value);
    }
    ++(HasCallers(frames) ? stacks_ : lone_frames_);
    return AddSample(frames);
  }

  absl::StatusOr<Profile> Build() && {
    // Any long text has some lines that end in a number.
    if (skipped_ > lone_frames_ + 10 * stacks_) {
      return InvalidInput(
          "not pprof or folded text: {}, but folded text has a stack, a space and a count on each "
          "line, like \"main;work 12\"",
          first_skipped_);
    }
    Profile profile = std::move(builder_).Build();
    profile.default_type = values_.size() - 1;
    if (values_.size() == 2) {
      profile.comments.emplace_back(
          "Each line has two counts, so this is a comparison, with the types before and after. The "
          "default is after. If the first number is part of a name, put a semicolon after it.");
    }
    if (skipped_ > 0) {
      profile.comments.push_back(
          fmt::format("Skipped {} line{} without a stack and a count of 0 or more: {}.", skipped_,
                      skipped_ == 1 ? "" : "s", first_skipped_));
    }
    if (rounded_away_ > 0) {
      profile.comments.push_back(
          fmt::format("Counts too small beside the others became 0: {}.", rounded_away_));
    }
    return profile;
  }

 private:
  absl::Status Skip(std::string_view line, size_t number) {
    const std::string_view word = line.substr(line.find_last_of(" \t") + 1);
    if (HasCallers(line) && word.find(',') != std::string_view::npos &&
        RE2::FullMatch({word.data(), word.size()}, R"(\d[\d.,]*\d)")) {
      return InvalidInput(
          "ends in \"{}\", whose comma may mark thousands or decimals; write it like 1234.5",
          word.substr(0, 40));
    }
    if (skipped_++ == 0) {
      first_skipped_ =
          fmt::format("line {} ends in \"{}\"", number, ToPrintable(word.substr(0, 40)));
    }
    return absl::OkStatus();
  }

  absl::Status AddSample(std::string_view frames) {
    stack_.clear();
    while (!frames.empty()) {
      const std::string_view name = Trim(TakeUntil(frames, ';'));
      if (!name.empty()) stack_.push_back(AddFrame(name));
      if (stack_.size() > kMaxStackFrames) {
        return InvalidInput("passes the limit of {} frames in one stack", kMaxStackFrames);
      }
    }
    std::reverse(stack_.begin(), stack_.end());
    builder_.AddSample(builder_.AddStack(stack_), no_labels_, values_);
    const Profile& profile = builder_.profile();
    if (std::max(profile.samples.size(), profile.locations.size()) > kMaxProfileRows) {
      return InvalidInput("passes the limit of {} distinct stacks or names", kMaxProfileRows);
    }
    return absl::OkStatus();
  }

  // All strings are names, so a new string is a new location, and a known one needs no more
  // lookups.
  Profile::Id AddFrame(std::string_view name) {
    const Profile::StringId string = builder_.AddString(name);
    if (string == locations_by_name_.size()) {
      locations_by_name_.push_back(builder_.AddNamedLocation(name));
    }
    return locations_by_name_[string];
  }

  const FractionUnit unit_;
  std::vector<Profile::Id> locations_by_name_{0};
  ProfileBuilder builder_;
  Profile::Id no_labels_ = builder_.AddLabels({});
  Profile::Stack stack_;
  Profile::Values values_;

  size_t stacks_ = 0;
  size_t lone_frames_ = 0;
  size_t skipped_ = 0;
  size_t rounded_away_ = 0;
  std::string first_skipped_;
};

}  // namespace

absl::StatusOr<Profile> DecodeFolded(std::string_view text) {
  FoldedSurvey survey;
  RETURN_IF_ERROR(ForEachFoldedLine(text, [&](std::string_view line, size_t) {
    survey.AddLine(line);
    return absl::OkStatus();
  }));
  FoldedDecoder decoder(survey.is_comparison(), survey.unit());
  RETURN_IF_ERROR(ForEachFoldedLine(
      text, [&](std::string_view line, size_t number) { return decoder.AddLine(line, number); }));
  return std::move(decoder).Build();
}

bool HasOnlyFoldedCounts(const Profile& profile) {
  return profile.period == 0 && !profile.types.empty() &&
         profile.types ==
             FoldedTypes(profile.types.size() == 2, FractionUnitOf(profile.types[0].unit));
}

}  // namespace everflame
