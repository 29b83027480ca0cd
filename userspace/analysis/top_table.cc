#include "userspace/analysis/top_table.h"

#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <utility>

#include "userspace/base/clock.h"
#include "userspace/base/text.h"
#include "userspace/profile/frame_owner.h"
#include "userspace/profile/names.h"
#include "userspace/profile/schema.h"
#include "userspace/profile/view/call_paths.h"
#include "userspace/profile/view/source_lines.h"

namespace everflame {
namespace {

using TopSubject = TopQuery::Subject;

template <typename Key>
std::string HeaviestKey(const std::map<Key, double>& amounts) {
  return std::string(
      std::ranges::max_element(amounts, {}, [](auto& each) { return each.second; })->first);
}

// The key and name of the row for these labels. Its key is empty if they belong to none.
TopTable::Row RowOfLabels(const Profile& profile, const Profile::LabelSet& labels,
                          TopSubject subject) {
  const auto value = [&](std::string_view key) { return profile.LabelValue(labels, key); };
  if (subject == TopSubject::kSyscalls) return {value(names::kSyscall), value(names::kSyscall)};
  const std::string process = value(names::kProcess);
  const std::string thread = value(names::kThread);
  const std::string tid = value(names::kTid);
  std::string name = process.empty() || thread.empty() || process == thread
                         ? std::max(process, thread)
                         : fmt::format("{}: {}", process, thread);
  if (!tid.empty()) name += fmt::format(" ({})", tid);
  return {name.empty() ? "" : value(names::kNode) + "/" + name, name};
}

bool IsHidden(const Profile& profile, const Profile::LabelSet& labels, const TopQuery& query) {
  return query.hide_idle && profile.LabelValue(labels, names::kIdle) == "true";
}

TopTable TableOfLabels(const Profile& profile, size_t type, const TopQuery& query) {
  std::vector<double> amounts(profile.label_sets.size());
  for (const Profile::Sample& sample : profile.samples) {
    amounts[sample.labels] += std::max(0.0, static_cast<double>(sample.values[type]));
  }
  TopTable table;
  std::map<std::string, std::pair<TopTable::Row, std::map<std::string, double>>> by_key;
  for (size_t i = 0; i < amounts.size(); ++i) {
    if (amounts[i] == 0 || IsHidden(profile, profile.label_sets[i], query)) continue;
    table.total += amounts[i];
    const TopTable::Row named = RowOfLabels(profile, profile.label_sets[i], query.subject);
    if (named.key.empty()) continue;
    auto& [row, by_state] = by_key[named.key];
    if (row.key.empty()) row = named;
    row.self = row.total += amounts[i];
    const int64_t recorded_ns = profile.RecordedNs(profile.label_sets[i]);
    if (recorded_ns > 0 && !profile.types[type].is_level) {
      row.rate += amounts[i] / ToSeconds(recorded_ns);
    }
    by_state[profile.LabelValue(profile.label_sets[i], names::kState)] += amounts[i];
  }
  for (auto& [key, entry] : by_key) {
    auto& [row, by_state] = entry;
    row.detail = HeaviestKey(by_state);
    table.rows.push_back(std::move(row));
  }
  return table;
}

class FunctionTableMaker {
 public:
  explicit FunctionTableMaker(const Profile& profile) : profile_(profile) {
    names_ = SortFunctionNames(profile, [](std::string_view name) { return std::string(name); });
    rows_.resize(2 * names_.sorted.size());
    paths_ = ExpandStacks(profile, [&](const Profile::Location& place, const Profile::Line& line) {
      const FrameSource frame = SourceOf(profile, place, line);
      const uint32_t row =
          2 * names_.by_function[line.function] + (LanguageOf(frame) == Language::kKernel ? 1 : 0);
      frames_.push_back({row, BaseName(frame.mapping)});
      return static_cast<uint32_t>(frames_.size() - 1);
    });
  }

  TopTable Make(size_t type, const TopQuery& query) && {
    TopTable table;
    const std::vector<Split> amounts = SumByStack(type, query);
    for (size_t stack = 0; stack < amounts.size(); ++stack) {
      if (amounts[stack].all == 0) continue;
      if (query.callers_of.empty()) {
        AddStack(stack, amounts[stack]);
      } else if (!AddCaller(paths_[stack], query.callers_of, amounts[stack].all)) {
        continue;
      }
      table.total += amounts[stack].all;
    }
    // Many programs have a `main`, and a Java method runs in several tiers.
    std::vector<std::map<std::string_view, double>> files(rows_.size());
    for (const Frame& frame : frames_) {
      if (frame.total > 0) files[frame.row][frame.file] += frame.total;
    }
    for (uint32_t row = 0; row < rows_.size(); ++row) {
      if (files[row].empty()) continue;
      const std::string& name = names_.sorted[row / 2];
      table.rows.push_back(
          {name, name, HeaviestKey(files[row]), rows_[row].self, rows_[row].total});
    }
    return table;
  }

 private:
  struct Split {
    double all = 0;
    double waited = 0;
  };
  struct Frame {
    uint32_t row;  // Its name's index, and a last bit for the kernel, whose names others use too.
    std::string_view file;
    double total = 0;
  };
  struct Sums {
    double self = 0;
    double total = 0;
    size_t last_stack = SIZE_MAX;
  };

  const std::string& NameOf(uint32_t frame) const { return names_.sorted[frames_[frame].row / 2]; }
  Sums& RowOf(uint32_t frame) { return rows_[frames_[frame].row]; }

  void AddTotal(uint32_t frame, double amount) {
    frames_[frame].total += amount;
    RowOf(frame).total += amount;
  }

  std::vector<Split> SumByStack(size_t type, const TopQuery& query) const {
    std::vector<bool> kept(profile_.label_sets.size(), true);
    for (size_t i = 0; i < kept.size(); ++i) {
      const Profile::LabelSet& labels = profile_.label_sets[i];
      kept[i] = !IsHidden(profile_, labels, query) &&
                (!query.within ||
                 RowOfLabels(profile_, labels, query.within->first).key == query.within->second);
    }
    const std::optional<size_t> waits =
        profile_.FindType(schema::DescribeType(profile_.types[type].name).wait_type);
    std::vector<Split> amounts(paths_.size());
    for (const Profile::Sample& sample : profile_.samples) {
      if (!kept[sample.labels] || sample.values[type] <= 0) continue;
      amounts[sample.stack].all += static_cast<double>(sample.values[type]);
      if (waits) amounts[sample.stack].waited += static_cast<double>(sample.values[*waits]);
    }
    return amounts;
  }

  void AddStack(size_t stack, Split amount) {
    const CallPath& path = paths_[stack];
    if (path.empty()) return;
    const auto in_kernel = [&](uint32_t frame) { return frames_[frame].row % 2 == 1; };
    auto waiter = std::find_if_not(path.rbegin(), path.rend(), in_kernel);
    if (waiter == path.rend() || NameOf(*waiter) == names::kTruncatedFrame) waiter = path.rbegin();
    RowOf(*waiter).self += amount.waited;
    RowOf(path.back()).self += amount.all - amount.waited;
    for (const uint32_t frame : path) {
      if (std::exchange(RowOf(frame).last_stack, stack) != stack) AddTotal(frame, amount.all);
    }
  }

  // Of a function that recurs, the outermost call counts, so that its real callers show.
  bool AddCaller(const CallPath& path, const std::vector<std::string>& chain, double amount) {
    const auto call =
        std::search(path.begin(), path.end(), chain.rbegin(), chain.rend(),
                    [&](uint32_t frame, const std::string& name) {
                      return NameOf(frame) == name || WithoutLine(NameOf(frame)) == name;
                    });
    if (call == path.end()) return false;
    if (call != path.begin()) {
      RowOf(*(call - 1)).self += amount;
      AddTotal(*(call - 1), amount);
    }
    return true;
  }

  const Profile& profile_;
  FunctionNames names_;
  std::vector<Sums> rows_;
  std::vector<Frame> frames_;
  std::vector<CallPath> paths_;  // Of indices into `frames_`.
};

}  // namespace

TopTable BuildTopTable(const Profile& profile, size_t type, const TopQuery& query) {
  TopTable table = query.subject == TopSubject::kFunctions
                       ? FunctionTableMaker(profile).Make(type, query)
                       : TableOfLabels(profile, type, query);
  const std::string filter = absl::AsciiStrToLower(query.filter);
  std::erase_if(table.rows, [&](const TopTable::Row& row) {
    return absl::AsciiStrToLower(row.name).find(filter) == std::string::npos;
  });
  std::ranges::sort(table.rows, {}, [&](const TopTable::Row& row) {
    return std::tuple(query.by_total ? -row.total : -row.self, -row.total, -row.self,
                      std::string_view(row.key));
  });
  return table;
}

}  // namespace everflame
