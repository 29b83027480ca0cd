#include "userspace/profile/time/cut.h"

#include <algorithm>

#include "userspace/base/units.h"
#include "userspace/profile/importer.h"
#include "userspace/profile/scale.h"
#include "userspace/profile/time/moments.h"
#include "userspace/profile/view/unix_range.h"

namespace everflame {
namespace {

absl::StatusOr<std::optional<int64_t>> ParseOffset(std::string_view text, std::string_view prefix,
                                                   std::string_view name) {
  if (text.empty()) return std::nullopt;
  const absl::StatusOr<int64_t> ns = ParseDuration(text);
  if (ns.ok()) return *ns;
  return InvalidInput("{}{} is an offset from the recording's start: {}", prefix, name,
                      Message(ns.status()));
}

// A merged profile's duration leaves out the gaps between its parts.
bool HasGaps(const Profile& profile, int64_t span_ns) {
  return span_ns - profile.duration_ns > profile.duration_ns / 100 + 100 * kMillisecond;
}

int64_t SpanNs(const Profile& profile) {
  int64_t end_unix_ns = profile.start_unix_ns;
  for (const Profile::Sample& sample : profile.samples) {
    for (const Profile::Moment& moment : sample.moments) {
      end_unix_ns = std::max(end_unix_ns, EndOf(moment));
    }
  }
  const int64_t span_ns = SaturatingAdd(end_unix_ns, -profile.start_unix_ns);
  return HasGaps(profile, span_ns) ? span_ns : profile.duration_ns;
}

// The time in which anything was seen, for want of a list of the gaps.
int64_t CoveredNs(const Profile& profile) {
  constexpr int64_t kShortestGapNs = 100 * kMillisecond;
  Moments all;
  for (const Profile::Sample& sample : profile.samples) {
    all.insert(all.end(), sample.moments.begin(), sample.moments.end());
  }
  std::ranges::sort(all);
  int64_t covered_ns = 0;
  int64_t reached = profile.start_unix_ns;
  for (const Profile::Moment& moment : all) {
    if (moment.start_unix_ns - reached > kShortestGapNs) reached = moment.start_unix_ns;
    covered_ns = SaturatingAdd(covered_ns, std::max<int64_t>(EndOf(moment) - reached, 0));
    reached = std::max(reached, EndOf(moment));
  }
  return covered_ns;
}

int64_t WeightBefore(const Profile::Moment& moment, int64_t unix_ns) {
  if (unix_ns <= moment.start_unix_ns) return 0;
  if (unix_ns >= EndOf(moment)) return moment.weight;
  return Scale(moment.weight, unix_ns - moment.start_unix_ns, moment.length_ns);
}

// The part of a whole that lies between two points.
struct Share {
  int64_t Of(int64_t value) const {
    return Scale(value, until, whole, whole / 2) - Scale(value, before, whole, whole / 2);
  }

  int64_t before = 0;
  int64_t until = 0;
  int64_t whole = 0;
};

Share Clip(const Moments& moments, UnixRange range, Moments& within) {
  Share share;
  within.clear();
  for (const Profile::Moment& moment : moments) {
    const int64_t before = WeightBefore(moment, range.from_ns);
    const int64_t until = WeightBefore(moment, range.to_ns);
    share = {SaturatingAdd(share.before, before), SaturatingAdd(share.until, until),
             SaturatingAdd(share.whole, moment.weight)};
    if (until == before) continue;
    const int64_t start_unix_ns = std::max(moment.start_unix_ns, range.from_ns);
    within.push_back(
        {start_unix_ns, std::min(EndOf(moment), range.to_ns) - start_unix_ns, until - before});
  }
  return share;
}

// A sample without moments, such as one of a runtime's own type, gets the share `of_time`.
Profile SamplesWithin(const Profile& profile, UnixRange range, Share of_time) {
  ProfileBuilder builder(profile.types);
  ProfileImporter importer(profile, builder);
  Moments within;
  for (const Profile::Sample& sample : profile.samples) {
    const Share own = Clip(sample.moments, range, within);
    Profile::Values values = sample.values;
    for (size_t i = 0; i < values.size(); ++i) {
      if (!profile.types[i].is_level) values[i] = (own.whole > 0 ? own : of_time).Of(values[i]);
    }
    if (std::ranges::all_of(values, [](int64_t value) { return value == 0; })) continue;
    builder.AddMoments(builder.AddSample(importer.ImportStack(sample.stack),
                                         importer.ImportLabels(sample.labels), values),
                       within);
  }
  return std::move(builder).Build();
}

// When they happened is not known. A loss is never rounded away.
void ShareOmissions(Share of_time, Omissions& omissions) {
  for (Omissions::Counts* counts : {&omissions.lost_samples, &omissions.truncated_stacks}) {
    for (auto& [reason, count] : *counts) {
      count = Scale(count, of_time.until - of_time.before, of_time.whole, of_time.whole - 1);
    }
  }
}

}  // namespace

absl::StatusOr<Cut> Cut::Parse(std::string_view from, std::string_view to,
                               std::string_view prefix) {
  Cut cut;
  ASSIGN_OR_RETURN(cut.from_ns, ParseOffset(from, prefix, "from"));
  ASSIGN_OR_RETURN(cut.to_ns, ParseOffset(to, prefix, "to"));
  if (cut.to_ns && *cut.to_ns <= cut.from_ns.value_or(0)) {
    return InvalidInput("{0}to must be later than {0}from; both are offsets from the start",
                        prefix);
  }
  return cut;
}

absl::Status CheckHasAllMoments(const Profile& profile) {
  if (profile.has_all_moments) return absl::OkStatus();
  return InvalidInput(
      "the profile does not say when its samples happened; only a .pb.gz from this version's "
      "`record` or `query --capture` does. An agent's history has no traces, but `query --from T "
      "--to T` gives a part of it");
}

absl::StatusOr<Profile> ApplyCut(const Profile& profile, const Cut& cut) {
  RETURN_IF_ERROR(CheckHasAllMoments(profile));
  const int64_t span_ns = SpanNs(profile);
  const Share of_time{cut.from_ns.value_or(0), std::min(cut.to_ns.value_or(span_ns), span_ns),
                      span_ns};
  if (of_time.before >= of_time.until) {
    return InvalidInput("the part begins at {:g} s, but the recording lasts only {:.3f} s",
                        ToSeconds(of_time.before), ToSeconds(span_ns));
  }
  const int64_t start_unix_ns = SaturatingAdd(profile.start_unix_ns, of_time.before);
  // The recording's own ends are open, so that nothing that hangs over them is lost.
  const UnixRange range{
      of_time.before == 0 ? INT64_MIN : start_unix_ns,
      of_time.until == span_ns ? INT64_MAX : SaturatingAdd(profile.start_unix_ns, of_time.until)};
  Profile part = SamplesWithin(profile, range, of_time);
  CopyHeader(profile, part);
  part.start_unix_ns = start_unix_ns;
  part.duration_ns = of_time.until - of_time.before;
  if (span_ns != profile.duration_ns)
    part.duration_ns = std::min(part.duration_ns, CoveredNs(part));
  for (auto& [agent, ns] : part.recorded_ns) {
    ns = std::clamp<int64_t>(SaturatingAdd(ns, span_ns - profile.duration_ns) - of_time.before, 0,
                             part.duration_ns);
  }
  ShareOmissions(of_time, part.omissions);
  return part;
}

}  // namespace everflame
