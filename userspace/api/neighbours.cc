#include "userspace/api/neighbours.h"

#include <algorithm>
#include <set>

#include "userspace/profile/names.h"
#include "userspace/profile/schema.h"

namespace everflame {

void AddNeighbours(ProfileQuery query, ProfileSource& source, std::mutex& rendering,
                   Report& report) {
  constexpr size_t kMaxNodes = 3;
  const Selector asked = query.selector;
  const Selector processes = asked.OfProcesses();
  const auto takes_nodes = [](const Selector::Matcher& each) { return each.label == names::kNode; };
  if (std::ranges::all_of(processes.matchers(), takes_nodes)) return;

  std::set<std::string> nodes;
  for (const Finding& finding : report.findings) {
    if (finding.kind == states::kRunQueue && nodes.size() < kMaxNodes) nodes.insert(finding.node);
  }
  query.labels.reset();
  for (const std::string& node : nodes) {
    query.selector_text = Selector::Matcher{std::string(names::kNode), node}.ToString();
    const absl::StatusOr<Selector> whole_node = Selector::Parse(query.selector_text);
    if (!whole_node.ok()) continue;
    query.selector = *whole_node;
    const absl::StatusOr<QueryResult> result = source.Merged(query);
    if (!result.ok()) continue;  // The finding already says that it has not seen everybody.
    const std::lock_guard lock(rendering);
    for (const Finding& wider : MakeReport(result->profile, asked).findings) {
      if (wider.kind != states::kRunQueue) continue;
      const auto same = std::ranges::find(report.findings, wider.selector, &Finding::selector);
      if (same != report.findings.end()) *same = wider;
    }
  }
}

}  // namespace everflame
