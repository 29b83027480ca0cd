#pragma once

#include <string>
#include <vector>

namespace everflame {

// Seconds by name, for the few names that were hottest of late.
class HotCounters {
 public:
  struct Amount {
    std::string name;
    double seconds = 0;
  };
  struct Entry {
    std::string name;
    double seconds = 0;
    double recent_seconds = 0;  // Fades with each window, and decides who keeps a place.
  };

  void BeginWindow();
  // Returns the seconds that found no place among `places`.
  double Add(std::vector<Amount> amounts, size_t places);

  const std::vector<Entry>& entries() const { return entries_; }

 private:
  bool AddIfKnown(const Amount& amount);
  bool Admit(const Amount& amount, size_t places);

  std::vector<Entry> entries_;
};

}  // namespace everflame
