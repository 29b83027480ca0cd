#pragma once

#include <optional>
#include <string>
#include <vector>

#include "userspace/profile/profile.h"

namespace everflame {

// What a table of `top` lists.
struct TopQuery {
  enum class Subject { kFunctions, kThreads, kSyscalls };

  Subject subject = Subject::kFunctions;
  // With functions: only the samples of the thread or syscall that has this row key.
  std::optional<std::pair<Subject, std::string>> within;
  // With functions: list the callers of the last of these, each of which calls the one before.
  std::vector<std::string> callers_of;
  std::string filter;  // Keeps the rows whose names hold it, in either case.
  bool by_total = false;
  bool hide_idle = false;
};

struct TopTable {
  struct Row {
    std::string key;  // The same in every profile.
    std::string name;
    std::string detail;  // The function's file, or the thread's or syscall's state, with most time.
    double self = 0;
    double total = 0;  // With callees. Where there are none, it equals `self`.
    double rate = 0;   // Of a thread or syscall: its total for each second recorded. 0 for a level.
  };
  std::vector<Row> rows;  // Largest first.
  double total = 0;       // What the rows are shares of, whatever the filter keeps.
};

// Every wait ends in the scheduler, so a wait's own time goes to the function that entered the
// kernel.
TopTable BuildTopTable(const Profile& profile, size_t type, const TopQuery& query);

}  // namespace everflame
