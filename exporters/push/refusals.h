#pragma once

#include <string>
#include <string_view>
#include <vector>

// Pyroscope takes each series of a request by itself. It stores those that pass, and fails the
// request with a list of the others. It does not know a series that comes again.
namespace everflame {

struct RefusedSeries {
  size_t index = 0;  // Among those that it could read.
  std::string id;    // Ours, but with OTLP its own.
};

struct SeriesRefusals {
  std::vector<RefusedSeries> for_now;
  size_t for_good = 0;
  bool blames_rate = false;  // Which a series above the size of a burst always exceeds.

  size_t size() const { return for_now.size() + for_good; }
};

// Empty if the text of an error names no series.
SeriesRefusals ReadRefusals(std::string_view error);

}  // namespace everflame
