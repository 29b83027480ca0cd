// Profiles, the history's files, and the text with which users ask about them.
#include <algorithm>

#include "tests/fuzz/target.h"
#include "userspace/base/text.h"
#include "userspace/base/units.h"
#include "userspace/history/block_codec.h"
#include "userspace/history/downsample.h"
#include "userspace/profile/codec/folded.h"
#include "userspace/profile/codec/foreign_formats.h"
#include "userspace/profile/codec/gzip.h"
#include "userspace/profile/codec/load.h"
#include "userspace/profile/codec/pprof.h"
#include "userspace/profile/merge.h"
#include "userspace/profile/view/negative_values.h"
#include "userspace/profile/view/view.h"

namespace everflame::fuzz {
namespace {

void CheckTables(const Profile& profile) {
  const auto is_string = [&](Profile::StringId id) { return id < profile.strings.size(); };
  REQUIRE(is_string(0) && profile.strings[0].empty());
  REQUIRE(profile.default_type < profile.types.size());
  for (const std::string& text : profile.strings) REQUIRE(ToValidUtf8(text) == text);
  for (const Profile::Mapping& mapping : profile.mappings) {
    REQUIRE(is_string(mapping.path) && is_string(mapping.build_id));
  }
  for (const Profile::Function& function : profile.functions) {
    REQUIRE(is_string(function.name) && is_string(function.system_name) &&
            is_string(function.file));
  }
  for (const Profile::Location& location : profile.locations) {
    REQUIRE(location.mapping == Profile::kNoMapping || location.mapping < profile.mappings.size());
    REQUIRE(!location.lines.empty());
    for (const Profile::Line& line : location.lines)
      REQUIRE(line.function < profile.functions.size());
  }
  for (const Profile::Sample& sample : profile.samples) {
    REQUIRE(sample.values.size() == profile.types.size());
    for (const Profile::Id id : profile.stacks.at(sample.stack))
      REQUIRE(id < profile.locations.size());
    for (const Profile::Label& label : profile.label_sets.at(sample.labels)) {
      REQUIRE(is_string(label.key) && is_string(label.text));
    }
  }
}

// Sums with both signs would depend on the order in which they saturate.
std::vector<int64_t> PositiveTotals(const Profile& profile) {
  std::vector<int64_t> totals(profile.types.size());
  for (const Profile::Sample& sample : profile.samples) {
    for (size_t i = 0; i < totals.size(); ++i) {
      totals[i] = SaturatingAdd(totals[i], std::max<int64_t>(sample.values[i], 0));
    }
  }
  return totals;
}

// Returns the profile as it is read back, without negative values.
Profile CheckRoundTrip(Profile profile) {
  CheckTables(profile);
  if (HasNegativeValues(profile)) {
    REQUIRE(DecodePprof(EncodeUncompressedPprof(profile)).ok());
    profile = IncreasesOf(std::move(profile));
    CheckTables(profile);
    REQUIRE(!HasNegativeValues(profile));
    profile.comments.clear();  // There may now be one too many.
  }
  absl::StatusOr<Profile> again = DecodePprof(EncodeUncompressedPprof(profile));
  REQUIRE(again.ok());
  REQUIRE(PositiveTotals(*again) == PositiveTotals(profile));
  return *std::move(again);
}

bool RunPprof(std::string_view input) {
  const absl::StatusOr<Profile> read = ParseProfile(input);
  if (!IsAccepted(read.status())) return false;
  const Profile profile = CheckRoundTrip(*read);
  EncodeFolded(*read);
  if (const auto view = ApplyView(profile, {.by = {"thread"}}); IsAccepted(view.status())) {
    REQUIRE(PositiveTotals(*view) == PositiveTotals(profile));
  }
  ProfileMerger merger;
  if (IsAccepted(merger.Add(*read)) && IsAccepted(merger.Add(profile))) {
    CheckTables(std::move(merger).Build());
  }
  return !profile.samples.empty() && !profile.locations.empty();
}

// A window, and a roll-up of six.
Inputs HistoryFixtures() {
  const std::string folder = "tests/unit/history/fixtures/format-1/";
  return {ReadSourceFile(folder +
                         "000000000004-000000000004-1772323230000000000-1772323240000000000.pb.gz"),
          ReadSourceFile(
              folder + "000000000001-000000000006-1772323200000000000-1772323260000000000.pb.gz")};
}

// Checksums would stop nearly every change of a compressed seed.
Inputs BlockSeeds() {
  Inputs seeds = HistoryFixtures();
  for (const std::string& block : HistoryFixtures())
    seeds.push_back(Gunzip(block, 1 << 20).value());
  return seeds;
}

Inputs PprofSeeds() {
  ProfileBuilder builder({{"cpu", "nanoseconds"}, {"offcpu", "nanoseconds"}});
  const auto text = [&](std::string_view words) { return builder.AddString(words); };
  const Profile::Id inner = builder.AddFunction({text("inner"), text("_Z5innerv"), text("a.cc")});
  const Profile::Id leaf = builder.AddLocation(
      {.mapping = builder.AddMapping({text("/bin/a"), text("0123"), 4096, 8192, 64}),
       .address = 4100,
       .lines = {{inner, 7}, {builder.AddFunction({text("outer")}), 9}}});
  const Profile::Id root = builder.AddNamedLocation("main");
  for (const int64_t tid : {1, 2}) {
    const int64_t values[] = {tid, tid << 61};
    builder.AddSample(builder.AddStack(Profile::Stack{leaf, root}),
                      builder.AddLabels({{text("thread"), text("worker")}, {text("tid"), 0, tid}}),
                      values);
  }
  Profile profile = std::move(builder).Build();
  profile.period_type = profile.types[0];
  profile.period = profile.duration_ns = profile.start_unix_ns = INT64_MAX / 2;
  profile.comments = {"a comment"};
  profile.omissions = {.lost_samples = {{"ring_full", 12}}, .missing_peers = {"a", "b"}};
  profile.types[1].is_level = true;
  profile.label_types = {{"span_id"}};
  return {EncodeUncompressedPprof(profile), EncodePprof(profile)};
}

bool RunFolded(std::string_view input) {
  const absl::StatusOr<Profile> profile = DecodeFolded(input);
  if (!IsAccepted(profile.status())) return false;
  CheckTables(*profile);
  const std::string text = EncodeFolded(*profile);
  for (const std::string_view line : Split(text, '\n')) REQUIRE(ToPrintable(line) == line);
  const absl::StatusOr<Profile> again = DecodeFolded(text);
  REQUIRE(again.ok() && again->comments.empty());
  if (profile->types[0].unit == "count") {
    REQUIRE(PositiveTotals(*again).back() == PositiveTotals(*profile).back());
  }
  return !text.empty();
}

bool RunForeignFormats(std::string_view input) {
  const std::optional<std::string> advice = DescribeForeignFormat(input, input.substr(0, 32));
  if (advice) REQUIRE(ToPrintable(*advice) == *advice);
  return advice.has_value();
}

bool RunBlock(std::string_view input) {
  const absl::StatusOr<Profile> plain = ParseProfile(input);
  const Block block{.start_unix_ns = plain.ok() ? plain->start_unix_ns : 0,
                    .in_memory = std::make_shared<const std::string>(
                        IsGzip(input) ? std::string(input) : Gzip(input))};
  const absl::StatusOr<Profile> totals = ReadBlock(block, BlockSection::kTotals);
  if (IsAccepted(totals.status())) CheckTables(*totals);
  const absl::StatusOr<Profile> stacks = ReadBlock(block, BlockSection::kStacks);
  if (!IsAccepted(stacks.status())) return false;
  const Profile profile = CheckRoundTrip(*stacks);
  const Profile downsampled =
      Downsample(profile, {.bytes = HeldBytes(profile) / 2, .label_sets = 2});
  CheckTables(downsampled);
  REQUIRE(PositiveTotals(downsampled) == PositiveTotals(profile));
  return totals.ok();
}

bool RunSelector(std::string_view input) {
  const absl::StatusOr<Selector> selector = Selector::Parse(input);
  if (!IsAccepted(selector.status())) return false;
  for (const Selector::Matcher& matcher : selector->matchers()) {
    const bool matches_itself = matcher.Matches(matcher.value) != matcher.negated;
    REQUIRE(matcher.pattern || matches_itself);
    if (matcher.pattern) continue;
    std::string escaped;
    for (const uint8_t byte : AsBytes(matcher.value)) escaped += fmt::format("\\x{:02x}", byte);
    const auto again = Selector::Parse(fmt::format("{}=\"{}\"", matcher.label, escaped));
    REQUIRE(input.size() > Selector::kMaxBytes / 4 ||
            (again.ok() && again->matchers().at(0).value == matcher.value));
  }
  return !selector->empty();
}

bool RunValues(std::string_view input) {
  const std::string valid = ToValidUtf8(input);
  REQUIRE(ToValidUtf8(valid) == valid);
  const std::string_view start = Utf8Prefix(valid, input.size() / 2);
  REQUIRE(start.size() <= input.size() / 2 && ToValidUtf8(start) == start);
  const std::string printable = ToPrintable(input);
  REQUIRE(ToValidUtf8(printable) == printable);
  REQUIRE(std::ranges::none_of(AsBytes(printable), [](uint8_t byte) { return byte < ' '; }));

  const absl::StatusOr<int64_t> duration = ParseDuration(input);
  if (IsAccepted(duration.status())) REQUIRE(*duration >= 0);
  const absl::StatusOr<int64_t> size = ParseSize(input);
  if (IsAccepted(size.status())) REQUIRE(*size >= 0);
  const std::optional<Block> block = Block::FromFileName(input);
  if (block) REQUIRE(block->windows() > 0 && block->length_ns() >= 0);
  return duration.ok() || size.ok() || block;
}

}  // namespace

std::vector<Target> ProfileTargets() {
  return {
      {"pprof", 3000, RunPprof, PprofSeeds},
      {"folded", 1500, RunFolded,
       [] {
         return Inputs{"\xef\xbb\xbf# note\nmain;work_[k] 12\r\nmain; a b;c\t9223372036854775807\n",
                       "main;a 0.5 1e3\nstray\nmain;b 7 2.25\n"};
       }},
      {"foreign_formats", 300, RunForeignFormats,
       [] {
         return Inputs{"PERFILE2", "app 38 12.97: 10 cpu-clock:\n",
                       R"({"nodes":[{"callFrame":{}}]})"};
       }},
      {"history", 300, RunBlock, BlockSeeds},
      {"selector", 3000, RunSelector,
       [] { return Inputs{R"({process="a\"\u00e9", thread=~`w-\d+`,})", "a!='b', c!~'(d|e)*'"}; }},
      {"values", 2000, RunValues, [] {
         return Inputs{"1h2.5m500ms", "1.5GiB", "000000000001-000000000006-1772-1773.pb.gz"};
       }}};
}

}  // namespace everflame::fuzz
