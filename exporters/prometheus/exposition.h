#pragma once

#include <absl/functional/function_ref.h>

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "exporters/prometheus/families.h"

// The text format of Prometheus.
namespace everflame {

std::string SerializeMetrics(const MetricFamilies& families);

// A name that a target chose, in a form that cannot drive the terminal of whoever reads the page.
// Two names can have the same form, so sum by this one.
std::string PrintableLabel(std::string_view name);

// name="value", escaped. With it, series that are too many to be held as MetricFamilies are
// written straight to text.
std::string LabelText(std::string_view name, std::string_view value);

struct ExposedSeries {
  std::string_view name;
  std::vector<std::pair<std::string_view, std::string>> labels;
  double value = 0;
};

// Reads back a page that the agent wrote. It is no parser for other people's pages.
void ForEachSeries(std::string_view page, absl::FunctionRef<void(const ExposedSeries&)> visit);

}  // namespace everflame
