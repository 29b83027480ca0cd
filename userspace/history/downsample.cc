#include "userspace/history/downsample.h"

#include <algorithm>
#include <functional>
#include <map>
#include <numeric>
#include <span>

#include "userspace/history/label_folding.h"
#include "userspace/profile/importer.h"
#include "userspace/profile/merge.h"
#include "userspace/profile/names.h"
#include "userspace/profile/time/longest_waits.h"
#include "userspace/profile/time/moments.h"

namespace everflame {
namespace {

// Each sample's share of its group, with every group and type having the same say. Without that,
// the waits of idle threads would crowd out all CPU time.
std::vector<double> SharesOfGroups(const Profile& profile,
                                   const std::vector<size_t>& groups_by_labels) {
  const size_t types = profile.types.size();
  std::vector<double> totals(groups_by_labels.size() * types);
  const auto totals_of = [&](const Profile::Sample& sample) {
    return std::span(totals).subspan(groups_by_labels[sample.labels] * types, types);
  };
  for (const Profile::Sample& sample : profile.samples) {
    for (size_t i = 0; i < types; ++i)
      totals_of(sample)[i] += static_cast<double>(sample.values[i]);
  }
  const auto says =
      static_cast<double>(std::ranges::count_if(totals, [](double total) { return total > 0; }));
  std::vector<double> shares;
  shares.reserve(profile.samples.size());
  for (const Profile::Sample& sample : profile.samples) {
    double share = 0;
    for (size_t i = 0; i < types; ++i) {
      const double total = totals_of(sample)[i];
      if (total > 0) share += static_cast<double>(sample.values[i]) / total / says;
    }
    shares.push_back(share);
  }
  return shares;
}

// Numbers the label sets by their values of those labels.
std::vector<size_t> GroupBy(const Profile& profile, std::initializer_list<std::string_view> keys) {
  std::map<std::string, size_t> numbers;
  std::vector<size_t> groups;
  groups.reserve(profile.label_sets.size());
  for (const Profile::LabelSet& labels : profile.label_sets) {
    std::string values;
    for (const std::string_view key : keys) values += profile.LabelValue(labels, key) + '\0';
    groups.push_back(numbers.try_emplace(std::move(values), numbers.size()).first->second);
  }
  return groups;
}

// Half of the room goes by weight, and half to each service alike, so that none can push out
// another's stacks.
std::vector<double> SampleShares(const Profile& profile) {
  std::vector<double> shares = SharesOfGroups(profile, GroupBy(profile, {names::kIdle}));
  const std::vector<double> in_service =
      SharesOfGroups(profile, GroupBy(profile, {names::kIdle, names::kServiceName}));
  for (size_t i = 0; i < shares.size(); ++i) shares[i] = (shares[i] + in_service[i]) / 2;
  return shares;
}

// For each label set, the one that takes its place among the builder's. At each degree of folding
// the heaviest sets stay, and the rest are folded further.
std::vector<Profile::Id> LimitLabelSets(const Profile& profile, size_t limit,
                                        ProfileImporter& importer, ProfileBuilder& builder) {
  std::vector<Profile::Id> chosen(profile.label_sets.size());
  std::vector<Profile::Id> open(chosen.size());
  std::iota(open.begin(), open.end(), 0);
  for (const Profile::Id set : open) chosen[set] = importer.ImportLabels(set);
  if (chosen.size() <= limit) return chosen;

  std::vector<double> own_shares(chosen.size());
  const std::vector<double> shares = SampleShares(profile);
  for (size_t i = 0; i < shares.size(); ++i) own_shares[profile.samples[i].labels] += shares[i];
  for (const auto& [further, quota] : {std::pair(schema::Folding::kThreads, limit / 4),
                                       std::pair(schema::Folding::kProcesses, limit / 4),
                                       std::pair(schema::Folding::kServices, limit / 2)}) {
    std::vector<std::pair<double, Profile::Id>> ranking(builder.profile().label_sets.size());
    for (Profile::Id id = 0; id < ranking.size(); ++id) ranking[id].second = id;
    for (const Profile::Id set : open) ranking[chosen[set]].first += own_shares[set];
    std::sort(ranking.begin(), ranking.end(), std::greater());
    std::vector<bool> stays(ranking.size());
    for (size_t i = 0; i < std::min(quota, ranking.size()); ++i) stays[ranking[i].second] = true;
    std::erase_if(open, [&](Profile::Id set) { return stays[chosen[set]]; });
    for (const Profile::Id set : open) {
      chosen[set] = builder.AddLabels(FoldLabels(builder.profile().label_sets[chosen[set]], further,
                                                 profile.label_types, builder));
    }
  }
  return chosen;
}

Profile WithoutHighCardinality(const Profile& profile) {
  ProfileMerger merger;
  merger.AddHeader(profile).IgnoreError();  // The first part agrees with itself.
  merger.AddSamples(profile, profile.samples, {.high_cardinality_labels = false});
  return std::move(merger).Build();
}

// Makes one frame of each function, whichever process or line it was seen in.
void ForgetAddresses(Profile& profile) {
  for (Profile::Mapping& mapping : profile.mappings) mapping = {mapping.path, mapping.build_id};
  for (Profile::Location& location : profile.locations) {
    location.address = 0;
    for (Profile::Line& line : location.lines) line.number = 0;
  }
}

// The result may have label sets that no sample uses. `pooled` gets, for each label set that one
// does, the set that it shares with the other threads of its pool.
Profile MergeAlike(Profile profile, size_t max_label_sets, std::vector<Profile::Id>& pooled) {
  ForgetAddresses(profile);
  ProfileBuilder builder(profile.types);
  ProfileImporter importer(profile, builder);
  const std::vector<Profile::Id> labels =
      LimitLabelSets(profile, max_label_sets, importer, builder);
  for (const Profile::Sample& sample : profile.samples) {
    builder.AddMoments(
        builder.AddSample(importer.ImportStack(sample.stack), labels[sample.labels], sample.values),
        sample.moments);
  }
  pooled.resize(builder.profile().label_sets.size());
  for (const Profile::Id set : labels) {
    pooled[set] =
        builder.AddLabels(FoldLabels(builder.profile().label_sets[set], schema::Folding::kThreads,
                                     profile.label_types, builder));
  }
  return std::move(builder).Build();
}

// Rebuilds a profile so that each sample has at least a given share. Lighter ones are pooled with
// those of like threads, and then climb towards the root until they have met enough others.
class Pruner {
 public:
  Pruner(const Profile& profile, const std::vector<double>& shares, double least_share)
      : profile_(profile),
        shares_(shares),
        least_share_(least_share),
        builder_(profile.types),
        importer_(profile, builder_) {}

  // `order` has the samples by pooled labels, and then by stack from the root.
  Profile Prune(std::span<const uint32_t> order, const std::vector<Profile::Id>& pooled) && {
    for (const uint32_t index : order) {
      const Profile::Sample& sample = profile_.samples[index];
      if (shares_[index] >= least_share_) {
        builder_.AddMoments(
            builder_.AddSample(importer_.ImportStack(sample.stack),
                               importer_.ImportLabels(sample.labels), sample.values),
            sample.moments);
        continue;
      }
      if (pooled[sample.labels] != labels_) FinishLabels();
      labels_ = pooled[sample.labels];
      AddLight(sample, shares_[index]);
    }
    FinishLabels();
    return std::move(builder_).Build();
  }

 private:
  // What has gathered at one frame of the current stack.
  struct Gathering {
    size_t depth = 0;
    double share = 0;
    Profile::Values values;
    std::vector<Profile::Moment> tallies;
    bool is_whole = false;  // All of it has the current stack.
  };

  void AddLight(const Profile::Sample& sample, double share) {
    const Profile::Stack& stack = profile_.stacks[sample.stack];
    if (stack_ != nullptr && stack_ != &stack) {
      const auto fork =
          std::mismatch(stack.rbegin(), stack.rend(), stack_->rbegin(), stack_->rend());
      ClimbTo(fork.first - stack.rbegin());
    }
    stack_ = &stack;
    Gather({stack.size(), share, sample.values, sample.moments, true});
  }

  void Gather(Gathering more) {
    if (path_.empty() || path_.back().depth < more.depth) return path_.push_back(std::move(more));
    Gathering& sum = path_.back();
    sum.share += more.share;
    sum.is_whole &= more.is_whole;
    for (const Profile::Moment& tally : more.tallies) AddTally(tally, sum.tallies);
    for (size_t i = 0; i < sum.values.size(); ++i) {
      sum.values[i] = SaturatingAdd(sum.values[i], more.values[i]);
    }
  }

  void ClimbTo(size_t depth) {
    while (!path_.empty() && path_.back().depth > depth) {
      Gathering top = std::move(path_.back());
      path_.pop_back();
      if (top.share >= least_share_) {
        Emit(top);
        continue;
      }
      top.depth = path_.empty() ? depth : std::max(depth, path_.back().depth);
      top.is_whole = false;
      Gather(std::move(top));
    }
  }

  void FinishLabels() {
    ClimbTo(0);
    if (!path_.empty()) Emit(path_.back());
    path_.clear();
    stack_ = nullptr;
  }

  void Emit(const Gathering& gathering) {
    Profile::Stack frames;
    if (!gathering.is_whole) frames.push_back(builder_.AddNamedLocation(names::kPrunedFrame));
    for (const Profile::Id location : std::span(*stack_).last(gathering.depth)) {
      frames.push_back(importer_.ImportLocation(location));
    }
    builder_.AddMoments(builder_.AddSample(builder_.AddStack(frames),
                                           importer_.ImportLabels(labels_), gathering.values),
                        gathering.tallies);
  }

  const Profile& profile_;
  const std::vector<double>& shares_;
  const double least_share_;
  ProfileBuilder builder_;
  ProfileImporter importer_;
  Profile::Id labels_ = 0;
  const Profile::Stack* stack_ = nullptr;
  std::vector<Gathering> path_;  // From the root down.
};

std::vector<uint32_t> PruningOrder(const Profile& profile, const std::vector<Profile::Id>& pooled) {
  std::vector<uint32_t> order(profile.samples.size());
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(), [&](uint32_t left_index, uint32_t right_index) {
    const Profile::Sample& left = profile.samples[left_index];
    const Profile::Sample& right = profile.samples[right_index];
    if (pooled[left.labels] != pooled[right.labels]) {
      return pooled[left.labels] < pooled[right.labels];
    }
    const Profile::Stack& first = profile.stacks[left.stack];
    const Profile::Stack& second = profile.stacks[right.stack];
    return left.stack != right.stack &&
           std::lexicographical_compare(first.rbegin(), first.rend(), second.rbegin(),
                                        second.rend());
  });
  return order;
}

// The share of the lightest sample that is likely to fit, with room for those made by pruning.
double GuessLeastShare(std::vector<double> shares, double fitting_part) {
  constexpr double kSmallestShare = 1e-12;
  const auto rank = static_cast<ptrdiff_t>(static_cast<double>(shares.size()) * fitting_part / 2);
  std::nth_element(shares.begin(), shares.begin() + rank, shares.end(), std::greater());
  // Sampling gives many samples the same share, and they cannot all stay.
  return std::max(shares[rank] * 1.01, kSmallestShare);
}

// Takes the samples of the longest waits and of their culprits out of the profile.
Profile TakeLongestWaits(Profile& profile, size_t max_bytes) {
  for (size_t episodes = kEpisodesInSum;; episodes /= 2) {
    KeepLongestWaits(profile, episodes);
    const auto dated = std::ranges::partition(profile.samples, std::not_fn(IsDated));
    if (dated.empty()) return {};
    ProfileMerger merger = ProfileMerger::InSequence(profile.types);
    merger.AddHeader(profile).IgnoreError();  // The types are its own.
    merger.AddSamples(profile, dated, {});
    if (HeldBytes(merger.partial_sum()) > max_bytes) continue;
    profile.samples.erase(dated.begin(), dated.end());
    return std::move(merger).Build();
  }
}

// The profile's moments are all tallies.
Profile FoldAndPrune(Profile profile, SizeLimit limit) {
  const auto excess = [&](const Profile& each) {
    return static_cast<double>(HeldBytes(each)) / static_cast<double>(limit.bytes);
  };
  std::vector<Profile::Id> pooled;
  const Profile merged = MergeAlike(std::move(profile), limit.label_sets, pooled);
  const std::vector<double> shares = SampleShares(merged);
  const std::vector<uint32_t> order = PruningOrder(merged, pooled);
  double least_share =
      excess(merged) <= 1 || shares.empty() ? 0 : GuessLeastShare(shares, 1 / excess(merged));
  while (true) {
    Profile pruned = Pruner(merged, shares, least_share).Prune(order, pooled);
    // Above a share of 1, there is one sample for each label set.
    if (excess(pruned) <= 1 || least_share > 1 || least_share == 0) return pruned;
    least_share *= 1.5 * excess(pruned);
  }
}

}  // namespace

Profile Downsample(Profile profile, SizeLimit limit) {
  if (schema::HasHighCardinality(profile)) {
    profile = WithoutHighCardinality(profile);
    if (HeldBytes(profile) <= limit.bytes) return profile;
  }
  const Profile longest = TakeLongestWaits(profile, limit.bytes / 4);
  if (longest.samples.empty()) return FoldAndPrune(std::move(profile), limit);
  limit.bytes -= HeldBytes(longest);
  const Profile rest = FoldAndPrune(std::move(profile), limit);
  ProfileBuilder builder(rest.types);
  for (const Profile* part : {&rest, &longest}) {
    ProfileImporter importer(*part, builder);
    for (const Profile::Sample& sample : part->samples) {
      builder.AddMoments(builder.AddSample(importer.ImportStack(sample.stack),
                                           importer.ImportLabels(sample.labels), sample.values),
                         sample.moments);
    }
  }
  return std::move(builder).Build();
}

}  // namespace everflame
