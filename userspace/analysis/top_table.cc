#include "userspace/analysis/top_table.h"

#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <utility>

#include "userspace/base/text.h"
#include "userspace/profile/call_paths.h"
#include "userspace/profile/names.h"

namespace everflame {
namespace {

using TopSubject = TopQuery::Subject;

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

TopTable TableOfLabels(const Profile& profile, size_t type, TopSubject subject) {
  std::vector<double> amounts(profile.label_sets.size());
  for (const Profile::Sample& sample : profile.samples) {
    amounts[sample.labels] += std::max(0.0, static_cast<double>(sample.values[type]));
  }
  TopTable table;
  std::map<std::string, std::pair<TopTable::Row, std::map<std::string, double>>> by_key;
  for (size_t i = 0; i < amounts.size(); ++i) {
    table.total += amounts[i];
    if (amounts[i] == 0) continue;
    const TopTable::Row named = RowOfLabels(profile, profile.label_sets[i], subject);
    if (named.key.empty()) continue;
    auto& [row, states] = by_key[named.key];
    if (row.key.empty()) row = named;
    row.self = row.total += amounts[i];
    states[profile.LabelValue(profile.label_sets[i], names::kState)] += amounts[i];
  }
  for (auto& [key, entry] : by_key) {
    auto& [row, states] = entry;
    row.detail =
        std::ranges::max_element(states, {}, [](auto& each) { return each.second; })->first;
    table.rows.push_back(std::move(row));
  }
  return table;
}

class FunctionTableMaker {
 public:
  explicit FunctionTableMaker(const Profile& profile) : profile_(profile) {
    names_ = SortFunctionNames(profile, [](std::string_view name) { return std::string(name); });
    // A frame is its name's index, and a last bit for the kernel, whose names others use too.
    rows_.resize(2 * names_.sorted.size());
    paths_ = ExpandStacks(profile, [&](const Profile::Location& place, const Profile::Line& line) {
      const std::string& file =
          profile
              .strings[place.mapping == Profile::kNoMapping ? 0
                                                            : profile.mappings[place.mapping].path];
      const uint32_t frame =
          2 * names_.by_function[line.function] + (file.starts_with("[kernel") ? 1 : 0);
      if (rows_[frame].file.empty()) rows_[frame].file = BaseName(file);
      return frame;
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
    for (uint32_t frame = 0; frame < rows_.size(); ++frame) {
      const Sums& sums = rows_[frame];
      if (sums.total == 0) continue;
      table.rows.push_back(
          {NameOf(frame), NameOf(frame), std::string(sums.file), sums.self, sums.total});
    }
    return table;
  }

 private:
  struct Split {
    double all = 0;
    double waited = 0;
  };
  struct Sums {
    std::string_view file;
    double self = 0;
    double total = 0;
    size_t last_stack = SIZE_MAX;
  };

  static bool InKernel(uint32_t frame) { return frame % 2 == 1; }
  const std::string& NameOf(uint32_t frame) const { return names_.sorted[frame / 2]; }

  std::vector<Split> SumByStack(size_t type, const TopQuery& query) const {
    std::vector<bool> kept(profile_.label_sets.size(), true);
    for (size_t i = 0; query.within && i < kept.size(); ++i) {
      kept[i] = RowOfLabels(profile_, profile_.label_sets[i], query.within->first).key ==
                query.within->second;
    }
    const std::string& name = profile_.types[type].name;
    const std::optional<size_t> waits = name == names::kOffCpu || name == names::kWall
                                            ? profile_.FindType(names::kOffCpu)
                                            : std::nullopt;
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
    auto waiter = std::find_if_not(path.rbegin(), path.rend(), InKernel);
    if (waiter == path.rend() || NameOf(*waiter) == names::kTruncatedFrame) waiter = path.rbegin();
    rows_[*waiter].self += amount.waited;
    rows_[path.back()].self += amount.all - amount.waited;
    for (const uint32_t frame : path) {
      if (std::exchange(rows_[frame].last_stack, stack) != stack) rows_[frame].total += amount.all;
    }
  }

  // Of a function that recurs, the outermost call counts, so that its real callers show.
  bool AddCaller(const CallPath& path, const std::vector<std::string>& chain, double amount) {
    const auto call =
        std::search(path.begin(), path.end(), chain.rbegin(), chain.rend(),
                    [&](uint32_t frame, const std::string& name) { return NameOf(frame) == name; });
    if (call == path.end()) return false;
    if (call != path.begin()) {
      Sums& caller = rows_[*(call - 1)];
      caller.self = caller.total += amount;
    }
    return true;
  }

  const Profile& profile_;
  FunctionNames names_;
  std::vector<Sums> rows_;
  std::vector<CallPath> paths_;
};

}  // namespace

TopTable BuildTopTable(const Profile& profile, size_t type, const TopQuery& query) {
  TopTable table = query.subject == TopSubject::kFunctions
                       ? FunctionTableMaker(profile).Make(type, query)
                       : TableOfLabels(profile, type, query.subject);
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
