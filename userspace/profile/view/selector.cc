#include "userspace/profile/view/selector.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <utility>

#include "userspace/base/status.h"
#include "userspace/base/text.h"
#include "userspace/profile/names.h"
#include "userspace/profile/schema.h"

namespace everflame {
namespace {

constexpr int64_t kMaxPatternMemory = 1 << 20;

bool IsPlainNameCharacter(char c) {
  return absl::ascii_isalnum(c) || c == '_' || c == '.' || c == '-';
}

class SelectorParser {
 public:
  explicit SelectorParser(std::string_view text) : rest_(Trim(text)) {}

  absl::StatusOr<std::vector<Selector::Matcher>> Parse() {
    std::vector<Selector::Matcher> matchers;
    const bool braced = Accept("{");
    while (!rest_.empty() && !rest_.starts_with('}')) {
      if (matchers.size() == Selector::kMaxMatchers) {
        return InvalidInput("the selector has more than {} conditions; join some with =~\"a|b\"",
                            Selector::kMaxMatchers);
      }
      ASSIGN_OR_RETURN(matchers.emplace_back(), ParseMatcher());
      if (!Accept(",")) break;
    }
    if (braced && !Accept("}")) return Expected("a comma or }");
    if (!rest_.empty()) return Expected(braced ? "nothing more" : "a comma");
    return matchers;
  }

 private:
  absl::StatusOr<Selector::Matcher> ParseMatcher() {
    Selector::Matcher matcher;
    ASSIGN_OR_RETURN(matcher.label, TakeName());
    if (matcher.label.empty()) return Expected("a label's name");
    matcher.negated = rest_.starts_with('!');
    const bool is_pattern = Accept("=~") || Accept("!~");
    if (!is_pattern && !Accept("=") && !Accept("!=")) return Expected("=, !=, =~ or !~");
    ASSIGN_OR_RETURN(matcher.value, TakeString());
    if (!is_pattern) return matcher;

    RE2::Options options(RE2::Quiet);
    options.set_dot_nl(true);
    options.set_max_mem(kMaxPatternMemory);
    matcher.pattern = std::make_shared<const RE2>(matcher.value, options);
    if (!matcher.pattern->ok()) {
      return InvalidInput("the selector's pattern for {} is not valid RE2: {}", matcher.label,
                          ToPrintable(matcher.pattern->error()));
    }
    return matcher;
  }

  absl::StatusOr<std::string> TakeName() {
    if (rest_.find_first_of("\"'`") == 0) {
      ASSIGN_OR_RETURN(std::string quoted, TakeString());
      // Messages quote a label's name as it is.
      if (ToPrintable(quoted) != quoted) return InvalidInput("a label's name must be printable");
      return quoted;
    }
    const auto end = std::find_if_not(rest_.begin(), rest_.end(), IsPlainNameCharacter);
    std::string name(rest_.begin(), end);
    Skip(name.size());
    return name;
  }

  absl::StatusOr<std::string> TakeString() {
    if (rest_.find_first_of("\"'`") != 0) return Expected("a value in quotes");
    const char quote = rest_[0];
    const bool raw = quote == '`';
    size_t end = 1;
    while (end < rest_.size() && rest_[end] != quote) end += !raw && rest_[end] == '\\' ? 2 : 1;
    if (end >= rest_.size()) return Expected("a closing quote");

    const std::string_view quoted = rest_.substr(1, end - 1);
    std::string value(quoted);
    if (!raw && !absl::CUnescape(AbslView(quoted), &value)) {
      return InvalidInput(
          "the selector's value \"{}\" has an unknown escape; double the backslash, or put the "
          "value in `backquotes`",
          ToPrintable(quoted));
    }
    Skip(end + 1);
    return value;
  }

  bool Accept(std::string_view token) {
    if (!rest_.starts_with(token)) return false;
    Skip(token.size());
    return true;
  }

  void Skip(size_t count) { rest_ = Trim(rest_.substr(count)); }

  absl::Status Expected(std::string_view what) const {
    const std::string where =
        rest_.empty() ? "its end" : fmt::format("'{}'", ToPrintable(rest_.substr(0, 24)));
    return InvalidInput(
        R"(the selector needs {} at {}; write it like {{process="java",thread=~"worker-.*"}})",
        what, where);
  }

  std::string_view rest_;
};

// Threads that were pooled have the star itself in their name.
bool IsThreadOfPool(std::string_view thread, std::string_view pool) {
  for (const char c : pool) {
    const size_t length = c == '*'
                              ? std::min(thread.find_first_not_of("0123456789*"), thread.size())
                              : static_cast<size_t>(thread.starts_with(c));
    if (length == 0) return false;
    thread.remove_prefix(length);
  }
  return thread.empty();
}

}  // namespace

bool Selector::Matcher::Matches(std::string_view text) const {
  const bool matches =
      pattern ? RE2::FullMatch({text.data(), text.size()}, *pattern)
              : text == value || (label == names::kThread && IsThreadOfPool(text, value));
  return matches != negated;
}

std::string Selector::Matcher::ToString() const {
  const std::string name = std::ranges::all_of(label, IsPlainNameCharacter)
                               ? label
                               : fmt::format("\"{}\"", absl::Utf8SafeCEscape(label));
  const char* relation = negated ? "!=" : "=";
  if (pattern) relation = negated ? "!~" : "=~";
  return fmt::format("{}{}\"{}\"", name, relation, absl::Utf8SafeCEscape(value));
}

absl::StatusOr<Selector> Selector::Parse(std::string_view text) {
  if (text.size() > kMaxBytes) {
    return InvalidInput("the selector is longer than {} bytes; shorten it", kMaxBytes);
  }
  Selector selector;
  ASSIGN_OR_RETURN(selector.matchers_, SelectorParser(text).Parse());
  return selector;
}

bool Selector::Matches(absl::FunctionRef<std::string(std::string_view)> value_of) const {
  return std::all_of(matchers_.begin(), matchers_.end(), [&](const Matcher& matcher) {
    return matcher.Matches(value_of(matcher.label));
  });
}

bool Selector::Matches(const Profile& profile, const Profile::Sample& sample) const {
  return Matches([&](std::string_view key) { return profile.LabelValue(sample, key); });
}

std::vector<bool> Selector::MatchLabelSets(const Profile& profile) const {
  std::vector<bool> matches;
  matches.reserve(profile.label_sets.size());
  for (const Profile::LabelSet& labels : profile.label_sets) {
    matches.push_back(
        Matches([&](std::string_view key) { return profile.LabelValue(labels, key); }));
  }
  return matches;
}

void Selector::Add(const Selector& other) {
  matchers_.insert(matchers_.end(), other.matchers_.begin(), other.matchers_.end());
}

Selector Selector::OfProcesses(schema::DeclaredLabels declared) const {
  Selector part = *this;
  std::erase_if(part.matchers_, [&](const Matcher& each) {
    return schema::DescribeLabel(each.label, declared).varies_within_process();
  });
  return part;
}

Selector Selector::WithinProcesses(schema::DeclaredLabels declared) const {
  Selector part = *this;
  std::erase_if(part.matchers_, [&](const Matcher& each) {
    return !schema::DescribeLabel(each.label, declared).varies_within_process();
  });
  return part;
}

std::string Selector::ToString() const {
  std::string text;
  for (const Matcher& matcher : matchers_) text += (text.empty() ? "{" : ",") + matcher.ToString();
  return text.empty() ? text : text + "}";
}

void NoteSelection(const Selector& selector, Profile& profile) {
  const Selector part = selector.WithinProcesses(profile.label_types);
  if (!part.empty()) profile.omissions.selections.insert(part.ToString());
}

}  // namespace everflame
