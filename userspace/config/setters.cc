#include "userspace/config/setters.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <re2/re2.h>

#include <span>

#include "userspace/base/text.h"
#include "userspace/base/units.h"
#include "userspace/config/names.h"

namespace everflame {
namespace {

using ValueKind = ConfigValue::Kind;

// A single value counts as a list of one.
std::span<const ConfigValue> ItemsOf(const ConfigValue& value) {
  if (value.kind == ValueKind::kList) return value.items;
  return {&value, value.kind == ValueKind::kNothing ? 0U : 1U};
}

absl::StatusOr<std::string> TextOf(const ConfigValue& value) {
  if (value.kind == ValueKind::kList || value.kind == ValueKind::kMap) {
    return value.Error(
        "expected one value, not a list or a map; if it begins with { or [, put it in single "
        "quotes");
  }
  const std::string_view text = Trim(value.text);
  if (text.empty()) return value.Error("is empty; give a value, or leave it out");
  return std::string(text);
}

absl::Status SetAmount(const ConfigValue& value, absl::StatusOr<int64_t> (*parse)(std::string_view),
                       int64_t& out) {
  ASSIGN_OR_RETURN(const std::string text, TextOf(value));
  const absl::StatusOr<int64_t> amount = parse(text);
  if (!amount.ok()) return value.Error(Message(amount.status()));
  if (*amount == 0) return value.Error("must be above 0");
  out = *amount;
  return absl::OkStatus();
}

// Pairs as the items of a map, however they were written. Errors show no value: it may be a secret.
absl::StatusOr<std::vector<ConfigValue>> PairsOf(const ConfigValue& value,
                                                 std::string_view separators) {
  std::vector<ConfigValue> pairs;
  for (const ConfigValue& item : ItemsOf(value)) {
    if (item.kind == ValueKind::kMap) {
      pairs.insert(pairs.end(), item.items.begin(), item.items.end());
      continue;
    }
    ASSIGN_OR_RETURN(const std::string text, TextOf(item));
    const size_t split = text.find_first_of(separators);
    if (split == std::string::npos) return item.Error("expected NAME=VALUE");
    pairs.push_back({.kind = ValueKind::kText,
                     .origin = item.origin,
                     .key = std::string(Trim(text.substr(0, split))),
                     .text = text.substr(split + 1)});
  }
  return pairs;
}

absl::Status SetStore(const ConfigValue& value, StoreOptions& store) {
  if (value.kind != ValueKind::kMap) return SetText(value, store.url);
  const std::map<std::string, std::string*> texts = {
      {"url", &store.url},
      {"ca-file", &store.ca_file},
      {"bearer-token-file", &store.bearer_token_file},
      {"username", &store.username},
      {"password-file", &store.password_file},
      {"tenant", &store.tenant}};
  std::vector<std::string> known = {"headers"};
  for (const auto& [key, text] : texts) known.push_back(key);
  RETURN_IF_ERROR(CheckKeys(value, known));
  for (const ConfigValue& item : value.items) {
    if (item.kind == ValueKind::kNothing) continue;
    const auto text = texts.find(CanonicalKey(item.key));
    RETURN_IF_ERROR(text == texts.end() ? SetHeaders(item, store.headers)
                                        : SetText(item, *text->second));
  }
  return store.url.empty() ? value.Error("a store needs a 'url'") : absl::OkStatus();
}

}  // namespace

absl::Status SetText(const ConfigValue& value, std::string& out) {
  ASSIGN_OR_RETURN(out, TextOf(value));
  return absl::OkStatus();
}

absl::Status SetSwitch(const ConfigValue& value, bool& out) {
  ASSIGN_OR_RETURN(std::string text, TextOf(value));
  absl::AsciiStrToLower(&text);
  if (text == "on" || text == "off") text = text == "on" ? "true" : "false";
  return absl::SimpleAtob(text, &out) ? absl::OkStatus() : value.Error("write true or false");
}

absl::Status SetNumber(const ConfigValue& value, int& out) {
  ASSIGN_OR_RETURN(const std::string text, TextOf(value));
  if (absl::SimpleAtoi(text, &out)) return absl::OkStatus();
  return value.Error(
      fmt::format("'{:.64}' is not a whole number; write only digits", ToPrintable(text)));
}

absl::Status SetDuration(const ConfigValue& value, int64_t& out_ns) {
  return SetAmount(value, ParseDuration, out_ns);
}

absl::Status SetSize(const ConfigValue& value, int64_t& out_bytes) {
  return SetAmount(value, ParseSize, out_bytes);
}

absl::Status SetWords(const ConfigValue& value, std::vector<std::string>& out) {
  out.clear();
  for (const ConfigValue& item : ItemsOf(value)) {
    ASSIGN_OR_RETURN(const std::string text, TextOf(item));
    for (const std::string_view word : Split(text, ',')) out.emplace_back(Trim(word));
  }
  return absl::OkStatus();
}

absl::Status SetSelectors(const ConfigValue& value, std::vector<std::string>& out) {
  for (const ConfigValue& item : ItemsOf(value)) {
    ASSIGN_OR_RETURN(out.emplace_back(), TextOf(item));
    const absl::Status status = Selector::Parse(out.back()).status();
    if (!status.ok()) return item.Error(Message(status));
  }
  return absl::OkStatus();
}

absl::Status SetLabels(const ConfigValue& value, std::vector<std::string>& out) {
  ASSIGN_OR_RETURN(const std::vector<ConfigValue> pairs, PairsOf(value, "="));
  for (const ConfigValue& pair : pairs) {
    ASSIGN_OR_RETURN(const std::string text, TextOf(pair));
    out.push_back(pair.key + "=" + text);
  }
  return absl::OkStatus();
}

absl::Status SetHeaders(const ConfigValue& value, std::map<std::string, std::string>& out) {
  ASSIGN_OR_RETURN(const std::vector<ConfigValue> pairs, PairsOf(value, ":="));
  for (const ConfigValue& pair : pairs) {
    if (!RE2::FullMatch(pair.key, "[A-Za-z0-9._-]+")) {
      return InvalidInput("{}: a header's name may have only letters, digits, '.', '_' and '-'",
                          pair.origin);
    }
    ASSIGN_OR_RETURN(const std::string text, TextOf(pair));
    if (std::ranges::any_of(text, absl::ascii_iscntrl)) {
      return pair.Error("a header cannot hold line breaks or other control characters");
    }
    out[pair.key] = text;
  }
  return absl::OkStatus();
}

absl::Status SetStores(const ConfigValue& value, std::vector<StoreOptions>& out) {
  for (const ConfigValue& item : ItemsOf(value))
    RETURN_IF_ERROR(SetStore(item, out.emplace_back()));
  return absl::OkStatus();
}

}  // namespace everflame
