#include "userspace/render/top_screen.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "userspace/base/text.h"
#include "userspace/profile/names.h"
#include "userspace/render/columns.h"
#include "userspace/render/top_text.h"

namespace everflame {
namespace {

constexpr const char* kTopHelp[] = {
    "1 2 3, Tab      Functions, threads, syscalls",
    "o               On the CPU, off it, both, and the profile's other types",
    "i               Hide or show idle time, in which threads wait for work",
    "s               Sort functions by self or by total",
    "/               Filter by name. Enter keeps the filter, and Esc clears it",
    "Up Down, k j    Select a row. Also PgUp, PgDn, Home and End",
    "Enter, Right    The callers of a function; the functions of a thread or syscall",
    "Esc, Left       Back",
    "Space, p        Pause, or go on",
    "q               Quit",
};

std::string NameOfKey(std::string_view bytes) {
  static constexpr std::pair<std::string_view, const char*> kNames[] = {
      {"A", "up"},    {"B", "down"}, {"C", "right"},    {"D", "left"},
      {"H", "home"},  {"F", "end"},  {"1~", "home"},    {"4~", "end"},
      {"7~", "home"}, {"8~", "end"}, {"5~", "page up"}, {"6~", "page down"}};
  if (bytes == "\x1b") return "escape";
  if (bytes == "\r" || bytes == "\n") return "enter";
  if (bytes == "\t") return "tab";
  if (bytes == "\x7f" || bytes == "\b") return "backspace";
  if (static_cast<uint8_t>(bytes[0]) >= ' ') return std::string(bytes);
  for (const auto& [ending, name] : kNames) {
    if (bytes.size() > 2 && bytes.substr(2) == ending) return name;
  }
  return {};
}

// More than the input's size if the key has not fully arrived.
size_t KeyLength(std::string_view input) {
  if (input[0] != '\x1b') return std::clamp(std::countl_one(static_cast<uint8_t>(input[0])), 1, 4);
  if (input.size() > 1 && input[1] != '[' && input[1] != 'O') return 1;
  return std::min(input.size(), input.find_first_not_of("0123456789;", 2)) + 1;
}

}  // namespace

std::vector<std::string> TakeKeys(std::string& input, bool is_complete) {
  constexpr size_t kLongestKey = 32;
  std::vector<std::string> keys;
  while (!input.empty()) {
    const size_t length = KeyLength(input);
    if (length > input.size() && !is_complete && input.size() < kLongestKey) break;
    std::string key = NameOfKey(std::string_view(input).substr(0, length));
    if (!key.empty()) keys.push_back(std::move(key));
    input.erase(0, length);
  }
  return keys;
}

TopScreen::TopScreen(std::string source, std::string type, TopQuery query)
    : source_(std::move(source)), type_(std::move(type)), pages_{{.query = std::move(query)}} {}

void TopScreen::SetProfile(std::shared_ptr<const Profile> profile) {
  newest_ = std::move(profile);
  if (!paused_) Refresh();
}

size_t TopScreen::TypeIndex() const {
  return shown_->FindType(type_).value_or(shown_->default_type);
}

void TopScreen::Refresh() {
  if (!paused_) shown_ = newest_;
  if (!shown_) return;
  Page& page = pages_.back();
  table_ = BuildTopTable(*shown_, TypeIndex(), page.query);
  const auto row = std::ranges::find(table_.rows, page.selected_key, &TopTable::Row::key);
  page.selected = row == table_.rows.end() ? 0 : row - table_.rows.begin();
}

void TopScreen::Select(ptrdiff_t index) {
  if (table_.rows.empty()) return;
  Page& page = pages_.back();
  page.selected = std::clamp<ptrdiff_t>(index, 0, std::ssize(table_.rows) - 1);
  page.selected_key = page.selected == 0 ? "" : table_.rows[page.selected].key;
}

bool TopScreen::Press(const std::string& key) {
  if (!editing_filter_ && key == "q") return false;
  if (std::exchange(showing_help_, false) || Move(key)) return true;
  editing_filter_ ? EditFilter(key) : Command(key);
  Refresh();
  return true;
}

bool TopScreen::Move(const std::string& key) {
  const auto page = static_cast<ptrdiff_t>(visible_rows_);
  const ptrdiff_t all = std::ssize(table_.rows);
  const std::pair<std::string_view, ptrdiff_t> steps[] = {
      {"up", -1},         {"k", -1},           {"down", 1},    {"j", 1},
      {"page up", -page}, {"page down", page}, {"home", -all}, {"end", all}};
  for (const auto& [name, step] : steps) {
    if (name != key || (editing_filter_ && key.size() == 1)) continue;
    Select(static_cast<ptrdiff_t>(pages_.back().selected) + step);
    return true;
  }
  return false;
}

void TopScreen::Command(const std::string& key) {
  TopQuery& query = pages_.back().query;
  if (key == "1" || key == "2" || key == "3" || key == "tab") {
    const int next = static_cast<int>(pages_[0].query.subject) + 1;
    const auto subject = static_cast<TopQuery::Subject>(key == "tab" ? next % 3 : key[0] - '1');
    pages_ = {
        {.query = {.subject = subject, .by_total = query.by_total, .hide_idle = query.hide_idle}}};
  } else if (key == "o") {
    NextType();
  } else if (key == "i") {
    const bool hide = !query.hide_idle;
    for (Page& page : pages_) page.query.hide_idle = hide;
  } else if (key == "s") {
    query.by_total = !query.by_total;
  } else if (key == "/") {
    editing_filter_ = true;
  } else if (key == "enter" || key == "right") {
    Open();
  } else if (key == "escape" || key == "left" || key == "backspace") {
    if (std::exchange(query.filter, {}).empty() && pages_.size() > 1) pages_.pop_back();
  } else if (key == " " || key == "p") {
    paused_ = !paused_ && shown_;
  } else if (key == "?" || key == "h") {
    showing_help_ = true;
  }
}

void TopScreen::EditFilter(const std::string& key) {
  constexpr size_t kMaxFilterBytes = 256;
  std::string& filter = pages_.back().query.filter;
  const bool is_character = key.size() == 1 || static_cast<uint8_t>(key[0]) >= 0x80;
  if (is_character && filter.size() < kMaxFilterBytes) filter += key;
  if (key == "backspace" && !filter.empty()) {
    filter.resize(Utf8Prefix(filter, filter.size() - 1).size());
  }
  if (key == "escape") filter.clear();
  editing_filter_ = key != "escape" && key != "enter";
}

void TopScreen::Open() {
  if (table_.rows.empty()) return;
  const std::string& key = table_.rows[pages_.back().selected].key;
  TopQuery query = pages_.back().query;
  query.filter.clear();
  if (query.subject == TopQuery::Subject::kFunctions) {
    query.callers_of.push_back(key);
  } else {
    query.within = {std::exchange(query.subject, TopQuery::Subject::kFunctions), key};
  }
  pages_.push_back({.query = std::move(query)});
}

void TopScreen::NextType() {
  if (!shown_) return;
  const size_t count = shown_->types.size();
  size_t next = (TypeIndex() + 1) % count;
  // It would only repeat `cpu`.
  if (shown_->types[next].name == names::kSamples) next = (next + 1) % count;
  type_ = shown_->types[next].name;
}

std::string TopScreen::Footer() const {
  if (editing_filter_) return "Filter: " + pages_.back().query.filter + "_";
  if (showing_help_) return "Any key goes back.";
  const bool of_functions = pages_.back().query.subject == TopQuery::Subject::kFunctions;
  return fmt::format("q quit  ? help  Tab view  o on/off CPU  / filter  Enter {}  {}",
                     of_functions ? "callers" : "functions",
                     pages_.size() > 1 ? "Esc back"
                     : of_functions    ? "s sort"
                                       : "");
}

void TopScreen::DrawTable(size_t columns, std::vector<Line>& lines) {
  Page& page = pages_.back();
  const TopText text(*shown_, TypeIndex(), page.query, table_);
  lines.push_back({text.Title()});
  lines.push_back({text.Heading(columns), Line::Style::kBold});
  if (table_.rows.empty()) lines.push_back({text.WhyEmpty()});
  const size_t count = std::min(visible_rows_, table_.rows.size());
  page.first_shown = std::min({page.first_shown, page.selected, table_.rows.size() - count});
  if (page.selected >= page.first_shown + visible_rows_) {
    page.first_shown = page.selected + 1 - visible_rows_;
  }
  for (size_t i = page.first_shown; i < page.first_shown + count; ++i) {
    lines.push_back(
        {text.Row(i, columns), i == page.selected ? Line::Style::kInverse : Line::Style::kPlain});
  }
}

std::vector<TopScreen::Line> TopScreen::Draw(size_t columns, size_t rows) {
  constexpr size_t kOtherLines = 4;
  visible_rows_ = std::max(rows, kOtherLines + 1) - kOtherLines;
  std::vector<Line> lines = {
      {fmt::format("everflame top: {}{}{}{}", ShortenToColumns(source_, 32),
                   paused_ ? "  [paused]" : "", status_.empty() ? "" : "  ", status_),
       Line::Style::kBold}};
  if (showing_help_) {
    for (const char* help : kTopHelp) lines.push_back({help});
  } else if (shown_) {
    DrawTable(columns, lines);
  } else {
    lines.push_back({"Waiting for the first samples."});
  }
  lines.resize(rows);
  if (rows > 1) lines.back() = {Footer(), Line::Style::kBold};
  for (Line& line : lines) line.text = FitToColumns(line.text, columns);
  return lines;
}

}  // namespace everflame
