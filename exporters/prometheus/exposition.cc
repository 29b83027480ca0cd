#include "exporters/prometheus/exposition.h"

#include <prometheus/text_serializer.h>

#include <algorithm>
#include <charconv>

#include "userspace/base/text.h"

namespace everflame {
namespace {

std::string TakeQuoted(std::string_view& text) {
  std::string value;
  TakeUntil(text, '"');
  size_t at = 0;
  for (; at < text.size() && text[at] != '"'; ++at) {
    const bool escaped = text[at] == '\\' && at + 1 < text.size();
    if (escaped) ++at;
    value.push_back(escaped && text[at] == 'n' ? '\n' : text[at]);
  }
  text.remove_prefix(std::min(at + 1, text.size()));
  return value;
}

}  // namespace

std::string SerializeMetrics(const MetricFamilies& families) {
  return prometheus::TextSerializer().Serialize(families);
}

std::string PrintableLabel(std::string_view name) {
  std::string text;
  while (name.find('\n') != std::string_view::npos) {
    text += ToPrintable(TakeUntil(name, '\n')) + '\n';  // The format has an escape for this one.
  }
  return text + ToPrintable(name);
}

std::string LabelText(std::string_view name, std::string_view value) {
  std::string text = std::string(name) + "=\"";
  for (const char letter : value) {
    if (letter == '\\' || letter == '"' || letter == '\n') text.push_back('\\');
    text.push_back(letter == '\n' ? 'n' : letter);
  }
  text.push_back('"');
  return text;
}

void ForEachSeries(std::string_view page, absl::FunctionRef<void(const ExposedSeries&)> visit) {
  ExposedSeries series;
  while (!page.empty()) {
    std::string_view line = TakeUntil(page, '\n');
    if (line.empty() || line.front() == '#') continue;
    series.name = line.substr(0, line.find_first_of("{ "));
    line.remove_prefix(series.name.size());
    series.labels.clear();
    while ((line.starts_with('{') || line.starts_with(',')) && !line.starts_with("{}")) {
      line.remove_prefix(1);
      const std::string_view name = TakeUntil(line, '=');
      series.labels.emplace_back(name, TakeQuoted(line));
    }
    TakeUntil(line, ' ');
    if (line.starts_with('+')) line.remove_prefix(1);
    if (std::from_chars(line.data(), line.data() + line.size(), series.value).ec == std::errc()) {
      visit(series);
    }
  }
}

}  // namespace everflame
