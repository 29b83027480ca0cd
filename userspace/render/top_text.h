#pragma once

#include <string>
#include <vector>

#include "userspace/analysis/top_table.h"

namespace everflame {

// The lines of a table of `top`, as plain text.
class TopText {
 public:
  // The arguments must outlive it.
  TopText(const Profile& profile, size_t type, const TopQuery& query, const TopTable& table)
      : profile_(profile), type_(profile.types[type]), query_(query), table_(table) {}

  // What the table lists, and the total.
  std::string Title() const;
  std::string Heading(size_t columns) const;
  // The name is shortened so that the line fits.
  std::string Row(size_t index, size_t columns) const;
  // Why there are no rows.
  std::string WhyEmpty() const;

  // All of the above, for a pipe.
  std::string Plain(size_t max_rows) const;

 private:
  bool HasTotals() const;
  bool HasLoad() const;
  size_t DetailColumns() const;

  const Profile& profile_;
  const Profile::ValueType& type_;
  const TopQuery& query_;
  const TopTable& table_;
};

}  // namespace everflame
