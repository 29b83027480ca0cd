#pragma once

#include <absl/container/flat_hash_map.h>

#include <string>
#include <vector>

#include "userspace/analysis/report/cpu_users.h"
#include "userspace/analysis/report/culprits.h"
#include "userspace/analysis/report/report.h"
#include "userspace/analysis/report/stacks.h"
#include "userspace/analysis/report/threads.h"
#include "userspace/profile/time/stalls.h"

namespace everflame::reporting {

constexpr std::string_view kOwnProcess = "everflame";

// A finding before it is ranked. Its selector holds only the conditions within its process.
struct Candidate {
  Finding finding;
  // A cause scores above 1, and so ranks before its symptoms: a full core or a long run queue.
  double score = 0;
  std::optional<Profile::Id> stack;
  bool selected = false;  // Some of its evidence is.
  // The waits that it is about. Their culprit and their lock are added to the finding.
  std::optional<Awaited> awaited;
  ProcessId process;  // Set in ranking.
};

// Sums amounts by the site of their stacks. What has no stack counts only in the total.
class SiteTally {
 public:
  struct Site {
    Profile::StringId name = 0;
    double amount = 0;
    std::optional<Profile::Id>
        stack;  // The heaviest one of its heaviest line. Absent if there is no site.
    bool selected = false;
  };

  explicit SiteTally(const StackReader& stacks) : stacks_(&stacks) {}

  void Add(const Stretch& stretch) { Add(stretch.stack, stretch.seconds, stretch.selected); }
  void Add(const Allocation& each) { Add(each.stack, each.bytes, each.selected); }
  double total() const { return total_; }
  // Whether any of it is.
  bool selected() const { return selected_; }
  // Heaviest first.
  std::vector<Site> Top(size_t count) const;
  Site Heaviest() const;

 private:
  void Add(Profile::Id stack, double amount, bool selected);

  // All of a site's stacks, unless lines are told apart.
  struct Line {
    double amount = 0;
    Profile::Id stack = 0;
    double stack_amount = 0;
  };
  Line& LineOf(Profile::Id stack);

  const StackReader* stacks_;
  absl::flat_hash_map<std::pair<Profile::StringId, int32_t>, Line> lines_;
  absl::flat_hash_map<Profile::StringId, Site> sites_;
  double total_ = 0;
  bool selected_ = false;
};

std::string SecondsText(double seconds);
std::string PercentText(double share);
// Short enough to stand in a sentence.
std::string NameText(std::string_view name);

// Such as "; 80 % of it in parse". Empty if no stack was seen.
std::string ShareOfSiteText(const SiteTally& sites, const StackReader& stacks,
                            std::string_view preposition);

// deadlock. Its score is above any other, and is final.
void FindDeadlocks(const ProcessDigest& process, const StackReader& stacks,
                   std::vector<Candidate>& found);
// pinned_thread and skew.
void FindBusyThreads(const ProcessDigest& process, const StackReader& stacks,
                     std::vector<Candidate>& found);
// stuck, lock and syscall.
void FindWaits(const ProcessDigest& process, const StackReader& stacks,
               std::vector<Candidate>& found);
// throttled and runqueue.
void FindCpuWaits(const ProcessDigest& process, const CpuUsers& users, const StackReader& stacks,
                  std::vector<Candidate>& found);
// stall. `all` are those of every process.
void DescribeStalls(const ProcessDigest& process, const StackReader& stacks,
                    const std::vector<Stall>& all, std::vector<Candidate>& found);
// stopped, gc, jit and allocation.
void FindRuntimeCosts(const ProcessDigest& process, const StackReader& stacks,
                      std::vector<Candidate>& found);

// Adds the lock and the holders of those waits to the finding, and to its summary and advice.
void NameCulprit(const CulpritFinder& culprits, const Awaited& waits, Finding& finding);

// Whether the profile holds enough of the process to look for findings.
bool HasEnoughData(const ProcessDigest& process);

// Lists the findings, or says that the selector left all of them out.
void RankFindings(const std::vector<ProcessDigest>& processes, const StackReader& stacks,
                  const Selector& selector, Report& report);

}  // namespace everflame::reporting
