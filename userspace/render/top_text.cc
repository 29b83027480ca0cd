#include "userspace/render/top_text.h"

#include <fmt/format.h>

#include <algorithm>

#include "userspace/analysis/sample_units.h"
#include "userspace/base/clock.h"
#include "userspace/base/text.h"
#include "userspace/render/amount_text.h"
#include "userspace/render/columns.h"

namespace everflame {
namespace {

// On a narrower screen, functions give the room of their two amounts to their names.
constexpr size_t kColumnsForAmounts = 100;

}  // namespace

bool TopText::HasTotals() const {
  return query_.subject == TopQuery::Subject::kFunctions && query_.callers_of.empty();
}

// One thread at 100 % is a small share of many threads' time, so rows also show their own load.
bool TopText::HasLoad() const {
  return query_.subject != TopQuery::Subject::kFunctions && SecondsPerUnit(type_.unit) > 0 &&
         profile_.duration_ns > 0;
}

size_t TopText::DetailColumns() const {
  return query_.subject == TopQuery::Subject::kFunctions ? 18 : 10;
}

std::string TopText::Title() const {
  std::string title = query_.subject == TopQuery::Subject::kThreads    ? "Threads"
                      : query_.subject == TopQuery::Subject::kSyscalls ? "Syscalls"
                      : query_.callers_of.empty()
                          ? "Functions"
                          : "Callers of " + ShortenToColumns(query_.callers_of.back(), 48);
  if (query_.callers_of.size() > 1) {
    title += " on the way to " + ShortenToColumns(query_.callers_of.front(), 32);
  }
  if (query_.within) {
    std::string_view name = query_.within->second;
    if (query_.within->first == TopQuery::Subject::kThreads) TakeUntil(name, '/');
    title += " in " + ShortenToColumns(name, 48);
  }
  if (!query_.filter.empty()) title += fmt::format(" matching \"{}\"", ToPrintable(query_.filter));
  if (query_.hide_idle) title += " without idle time";
  title += fmt::format(", {}: {}", ShortenToColumns(type_.name, 32),
                       AmountText(table_.total, type_.unit));
  if (profile_.duration_ns > 0) {
    title += fmt::format(" {} {:.1f} s", type_.is_level ? "on average over" : "in",
                         ToSeconds(profile_.duration_ns));
  }
  return title;
}

std::string TopText::Heading(size_t columns) const {
  if (HasTotals() && columns < kColumnsForAmounts) {
    return fmt::format(" SELF% TOTAL%  {:{}} FUNCTION", "FILE", DetailColumns());
  }
  if (HasTotals()) {
    return fmt::format("{:>6} {:>10} {:>6} {:>10}  {:{}} FUNCTION", "SELF%", "SELF", "TOTAL%",
                       "TOTAL", "FILE", DetailColumns());
  }
  const bool callers = query_.subject == TopQuery::Subject::kFunctions;
  return fmt::format("{:>6} {:>10}{}  {:{}} {}", "SHARE", "TOTAL", HasLoad() ? "    LOAD" : "",
                     callers ? "FILE" : "MAIN STATE", DetailColumns(),
                     callers                                         ? "CALLER"
                     : query_.subject == TopQuery::Subject::kThreads ? "THREAD"
                                                                     : "SYSCALL");
}

std::string TopText::Row(size_t index, size_t columns) const {
  const TopTable::Row& row = table_.rows[index];
  const auto share_and_amount = [&](double amount) {
    std::string share = fmt::format("{:5.1f}%", 100 * amount / table_.total);
    if (HasTotals() && columns < kColumnsForAmounts) return share;
    return fmt::format("{} {:>10}", share, AmountText(amount, type_.unit));
  };
  std::string text = share_and_amount(row.self);
  if (HasTotals()) text += " " + share_and_amount(row.total);
  if (HasLoad()) {
    text += fmt::format(" {:6.1f}%", 100 * row.rate * SecondsPerUnit(type_.unit));
  }
  const size_t used = std::min(columns, text.size() + DetailColumns() + 3);
  return fmt::format("{}  {} {}", text,
                     FitToColumns(row.detail.empty() ? "-" : row.detail, DetailColumns()),
                     ShortenToColumns(row.name, columns - used));
}

std::string TopText::WhyEmpty() const {
  if (table_.total == 0) {
    return query_.callers_of.empty() ? "No samples."
                                     : "No sample has a function of exactly this name.";
  }
  if (!query_.filter.empty()) return "No name matches the filter.";
  if (query_.subject == TopQuery::Subject::kThreads)
    return "The samples do not name their threads.";
  if (query_.subject == TopQuery::Subject::kSyscalls) return "No sample is inside a system call.";
  return query_.callers_of.empty() ? "The samples have no stacks." : "It has no callers.";
}

std::string TopText::Plain(size_t max_rows) const {
  if (table_.rows.empty()) return Title() + "\n" + WhyEmpty() + "\n";
  std::string text = Title() + "\n" + Heading(SIZE_MAX) + "\n";
  const size_t count = std::min(max_rows, table_.rows.size());
  for (size_t i = 0; i < count; ++i) text += Row(i, SIZE_MAX) + "\n";
  if (count < table_.rows.size()) text += fmt::format("({} more)\n", table_.rows.size() - count);
  return text;
}

}  // namespace everflame
