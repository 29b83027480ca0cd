#include "userspace/collector/record/undecided_samples.h"

#include "userspace/collector/record/thinning.h"

namespace everflame {
namespace {

using Decision = ProcessFilter::Decision;

// Leaves the included items, and moves the undecided ones to `held`, whose own are decided again.
template <typename Item>
void Partition(std::vector<Item>& items, std::vector<Item>& held, const auto& decide) {
  items.insert(items.begin(), std::make_move_iterator(held.begin()),
               std::make_move_iterator(held.end()));
  held = {};
  auto kept = items.begin();
  for (Item& item : items) {
    const Decision decision = decide(item);
    if (decision == Decision::kUndecided) held.push_back(std::move(item));
    if (decision == Decision::kIncluded) std::swap(*kept++, item);
  }
  items.erase(kept, items.end());
}

}  // namespace

void UndecidedSamples::SortOut(RawBatch& batch, Resolve resolve) {
  absl::flat_hash_map<uint64_t, ProcessFilter::Outcome> outcomes;
  const auto decide = [&](uint64_t image, SharedProcessLabels& labels) {
    const auto [known, is_new] = outcomes.try_emplace(image);
    if (is_new) known->second = resolve(image, labels);
    labels = known->second.labels;
    return known->second;
  };
  Partition(batch.samples, held_.samples, [&](RawSample& sample) {
    const ProcessFilter::Outcome outcome = decide(sample.key.image, sample.process);
    if (outcome.decision == Decision::kExcluded) excluded_stacks_ += sample.stacks;
    if (outcome.decision == Decision::kIncluded && outcome.GivesOnlyTotals()) {
      withheld_stacks_ += std::exchange(sample.stacks, 0);
      sample.key.user = sample.key.kernel = nullptr;
      sample.key.labels = {};
      sample.waiter = nullptr;
    }
    return outcome.decision;
  });
  Partition(batch.reports, held_.reports, [&](ProcessReport& report) {
    const ProcessFilter::Outcome outcome = decide(report.image, report.process);
    if (outcome.decision == Decision::kIncluded && outcome.GivesOnlyTotals()) {
      for (LevelSample& level : report.content.levels) {
        level.stack = nullptr;
        level.labels = {};
      }
    }
    return outcome.decision;
  });
  const uint64_t held_stacks = CountStacks(held_);
  lost_totals_ += Thin(held_, max_bytes_, random_);
  lost_stacks_ += held_stacks - CountStacks(held_);
}

}  // namespace everflame
