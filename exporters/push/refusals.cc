#include "exporters/push/refusals.h"

#include <re2/re2.h>

namespace everflame {

SeriesRefusals ReadRefusals(std::string_view error) {
  static const RE2 kSeries(R"(push series with index (\d{1,9}) and id ([0-9a-f-]{36}) failed: )",
                           RE2::Latin1);
  static const RE2 kInvalid("invalid_argument|code = InvalidArgument", RE2::Latin1);
  static const RE2 kCount(R"((\d{1,9}) errors: )", RE2::Latin1);

  SeriesRefusals refusals;
  re2::StringPiece rest(error.data(), error.size());
  size_t errors = 0;
  RE2::PartialMatch(rest.substr(0, rest.find("push series")), kCount, &errors);
  for (RefusedSeries series; RE2::FindAndConsume(&rest, kSeries, &series.index, &series.id);) {
    const re2::StringPiece reason = rest.substr(0, rest.find("; push series with index "));
    if (RE2::PartialMatch(reason, kInvalid)) {
      ++refusals.for_good;
    } else {
      refusals.for_now.push_back(series);
      refusals.blames_rate |= reason.find("rate limit") != re2::StringPiece::npos;
    }
  }
  // It does not name a profile that it could not read.
  if (refusals.size() != 0 && errors > refusals.size()) {
    refusals.for_good += errors - refusals.size();
  }
  return refusals;
}

}  // namespace everflame
