#include "userspace/config/value.h"

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <map>
#include <optional>
#include <sstream>

#include "userspace/base/text.h"

namespace everflame {
namespace {

// Builds from the parser's events, since the library's own tree allows cycles and repeated keys,
// and has no limits. Throwing is the only way to stop the parser.
class YamlTreeBuilder final : public YAML::EventHandler {
 public:
  using Kind = ConfigValue::Kind;

  explicit YamlTreeBuilder(std::string name) : name_(std::move(name)) {}

  ConfigValue TakeRoot() { return std::move(root_); }

  void OnDocumentStart(const YAML::Mark& mark) override { Count(mark, {}); }
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    Place(mark, anchor, Make(mark, Kind::kNothing));
  }
  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& text) override {
    if (tag.size() > 1 && tag.starts_with('!')) {
      Stop(mark, "tags such as " + tag + " are not understood; write the value itself");
    }
    if (text.find('\0') != std::string::npos) Stop(mark, "a value holds a NUL; remove it");
    ConfigValue value = Make(mark, Kind::kText);
    value.text = text;
    Place(mark, anchor, std::move(value));
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) Stop(mark, "an alias is inside its own anchor; move it out");
    Count(mark, found->second, open_.size());
    Place(mark, YAML::NullAnchor, found->second);
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string&, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value) override {
    Open(mark, anchor, Kind::kList);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string&, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value) override {
    Open(mark, anchor, Kind::kMap);
  }
  void OnSequenceEnd() override { Close(); }
  void OnMapEnd() override { Close(); }

 private:
  struct Collection {
    YAML::Mark mark;
    YAML::anchor_t anchor;
    ConfigValue value;
    std::optional<ConfigValue> key;  // Waits for its value.
    std::vector<ConfigValue> merged;
  };

  [[noreturn]] static void Stop(const YAML::Mark& mark, const std::string& problem) {
    throw YAML::Exception(mark, problem);
  }

  ConfigValue Make(const YAML::Mark& mark, Kind kind) {
    ConfigValue value{.kind = kind, .origin = fmt::format("{}:{}", name_, mark.line + 1)};
    Count(mark, value, open_.size());
    return value;
  }

  void Count(const YAML::Mark& mark, const ConfigValue& value, size_t depth = 0) {
    bytes_ += value.key.size() + value.text.size();
    if (++values_ > kMaxConfigValues || bytes_ > kMaxConfigBytes) {
      Stop(mark, fmt::format("more than {} values or {} KiB, with aliases spelt out; shorten it",
                             kMaxConfigValues, kMaxConfigBytes >> 10));
    }
    if (depth > kMaxConfigDepth) {
      Stop(mark, fmt::format("nested more than {} deep, which no option is", kMaxConfigDepth));
    }
    for (const ConfigValue& item : value.items) Count(mark, item, depth + 1);
  }

  void Open(const YAML::Mark& mark, YAML::anchor_t anchor, Kind kind) {
    open_.push_back({.mark = mark, .anchor = anchor, .value = Make(mark, kind)});
  }

  void Close() {
    Collection closed = std::move(open_.back());
    open_.pop_back();
    for (ConfigValue& item : closed.merged) {
      if (Find(closed.value, item.key) == nullptr) closed.value.items.push_back(std::move(item));
    }
    Place(closed.mark, closed.anchor, std::move(closed.value));
  }

  static const ConfigValue* Find(const ConfigValue& map, const std::string& key) {
    const auto found = std::ranges::find(map.items, key, &ConfigValue::key);
    return found == map.items.end() ? nullptr : &*found;
  }

  void Place(const YAML::Mark& mark, YAML::anchor_t anchor, ConfigValue value) {
    if (anchor != YAML::NullAnchor) anchors_[anchor] = value;
    if (open_.empty()) {
      if (value.kind == Kind::kNothing) return;
      if (root_.kind != Kind::kNothing) Stop(mark, "a second document begins; remove its '---'");
      root_ = std::move(value);
    } else if (Collection& parent = open_.back(); parent.value.kind == Kind::kList) {
      parent.value.items.push_back(std::move(value));
    } else if (parent.key) {
      AddToMap(mark, parent, std::move(value));
    } else {
      if (value.kind != Kind::kText)
        Stop(mark, "expected a key; put quotes around a value with { or [");
      if (const ConfigValue* first = Find(parent.value, value.text)) {
        Stop(mark, fmt::format("'{}' is set already, at {}; keep one, or make it a list",
                               value.text, first->origin));
      }
      parent.key = std::move(value);
    }
  }

  static void AddToMap(const YAML::Mark& mark, Collection& map, ConfigValue value) {
    ConfigValue key = *std::exchange(map.key, std::nullopt);
    if (key.text != "<<") {
      value.key = std::move(key.text);
      value.origin = std::move(key.origin);
      map.value.items.push_back(std::move(value));
      return;
    }
    for (const ConfigValue& source : value.kind == Kind::kList ? value.items : std::vector{value}) {
      if (source.kind != Kind::kMap) Stop(mark, "'<<' takes a map, or a list of maps");
      map.merged.insert(map.merged.end(), source.items.begin(), source.items.end());
    }
  }

  const std::string name_;
  ConfigValue root_;
  std::vector<Collection> open_;
  std::map<YAML::anchor_t, ConfigValue> anchors_;
  size_t values_ = 0;
  size_t bytes_ = 0;
};

// The library does not know a lone CR as the end of a line. UTF-16 is left to it as it is.
std::string WithPlainLineEnds(std::string text) {
  if (text.find('\n') == std::string::npos) std::ranges::replace(text, '\r', '\n');
  return text;
}

// The parser's own messages do not name what an editor hides or a paste brings along. It often
// notices one line late.
std::string_view AdviceOnYaml(std::string_view text, int line_index) {
  for (int skipped = 1; skipped < line_index && !text.empty(); ++skipped) TakeUntil(text, '\n');
  for (int looked = 0; looked < 2; ++looked) {
    const std::string_view line = TakeUntil(text, '\n');
    if (line.find('\t') < line.find_first_not_of(" \t")) return "indent with spaces, not tabs";
    if (line.starts_with("```")) return "remove the ``` lines";
    if (line.find("\u00a0") != std::string_view::npos) {
      return "this line or the one before has a no-break space; type a plain one";
    }
  }
  return "check the indentation, and put single quotes around a value that has ': ' or begins with "
         "{, [ or *";
}

}  // namespace

absl::Status ConfigValue::Error(std::string_view problem) const {
  constexpr size_t kLongestKey = 64;
  if (key.empty()) return InvalidInput("{}: {}", origin, problem);
  return InvalidInput("{}: {}: {}", origin, key.substr(0, kLongestKey), problem);
}

absl::StatusOr<ConfigValue> ParseYaml(const std::string& yaml, const std::string& name) {
  std::istringstream input(WithPlainLineEnds(yaml));
  YamlTreeBuilder builder(name);
  try {
    for (YAML::Parser parser(input); parser.HandleNextDocument(builder);) {
    }
  } catch (const YAML::ParserException& error) {
    return InvalidInput("{}:{}: not YAML ({}); {}", name, error.mark.line + 1, error.msg,
                        AdviceOnYaml(yaml, error.mark.line));
  } catch (const YAML::Exception& error) {
    return InvalidInput("{}:{}: {}", name, error.mark.line + 1, error.msg);
  }
  return builder.TakeRoot();
}

}  // namespace everflame
