#include "userspace/binary/demangle_rust.h"

#include <llvm/Demangle/Demangle.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <utility>

#include "userspace/base/text.h"

namespace everflame {
namespace {

bool IsDecimalDigit(char c) { return c >= '0' && c <= '9'; }

// Removes and returns an identifier that its length precedes.
std::optional<std::string_view> TakeLegacyPart(std::string_view& text) {
  const size_t digits = std::ranges::find_if_not(text, IsDecimalDigit) - text.begin();
  const std::optional<size_t> length = ParseInteger<size_t>(text.substr(0, digits));
  if (!length || *length > text.size() - digits) return std::nullopt;
  const std::string_view part = text.substr(digits, *length);
  text.remove_prefix(digits + *length);
  return part;
}

std::string DecodeLegacyEscape(std::string_view code) {
  static constexpr std::array<std::pair<std::string_view, char>, 8> kEscapes = {{{"SP", '@'},
                                                                                 {"BP", '*'},
                                                                                 {"RF", '&'},
                                                                                 {"LT", '<'},
                                                                                 {"GT", '>'},
                                                                                 {"LP", '('},
                                                                                 {"RP", ')'},
                                                                                 {"C", ','}}};
  for (const auto& [escape, character] : kEscapes) {
    if (code == escape) return {character};
  }
  const auto point =
      code.starts_with('u') ? ParseInteger<int8_t>(code.substr(1), 16) : std::nullopt;
  if (point && *point >= ' ') return {static_cast<char>(*point)};
  return '$' + std::string(code) + '$';
}

void AppendLegacyPart(std::string_view part, std::string& name) {
  if (part.starts_with("_$")) part.remove_prefix(1);
  while (!part.empty()) {
    if (part.starts_with("..")) {
      name += "::";
      part.remove_prefix(2);
    } else if (part.starts_with('$')) {
      part.remove_prefix(1);
      name += DecodeLegacyEscape(TakeUntil(part, '$'));
    } else {
      name += part.front();
      part.remove_prefix(1);
    }
  }
}

// A legacy name is a C++ nested name whose last part is "h" and a 64-bit hash.
std::optional<std::string> DemangleLegacyRust(std::string_view parts) {
  if (parts.find("17h") == std::string_view::npos) return std::nullopt;
  std::string name;
  while (const std::optional<std::string_view> part = TakeLegacyPart(parts)) {
    if ((parts == "E" || parts.starts_with("E.")) && part->size() == 17 && part->front() == 'h' &&
        ParseInteger<uint64_t>(part->substr(1), 16)) {
      return name;
    }
    if (!name.empty()) name += "::";
    AppendLegacyPart(*part, name);
  }
  return std::nullopt;
}

// Walks the v0 grammar, back references included, on a budget. LLVM prints as it parses and has no
// limit, so a name whose references double at each level must not reach it.
class V0Budget {
 public:
  explicit V0Budget(std::string_view text) : text_(text) {}

  bool Suffices() {
    Visit(&V0Budget::Path);
    return ok_;
  }

 private:
  using Rule = void (V0Budget::*)();
  static constexpr int kMaxDepth = 192;

  void Spend(uint64_t cost) {
    ok_ = ok_ && cost <= budget_;
    if (ok_) budget_ -= cost;
  }
  char Peek() const { return ok_ && position_ < text_.size() ? text_[position_] : '\0'; }
  char Next() {
    const char c = Peek();
    ok_ = c != '\0';
    ++position_;
    Spend(1);
    return c;
  }
  bool Accept(char c) { return Peek() == c && Next() == c; }

  uint64_t Base62() {
    constexpr std::string_view kDigits =
        "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    if (Accept('_')) return 0;
    uint64_t value = 0;
    while (ok_ && !Accept('_')) value = value * kDigits.size() + kDigits.find(Next());
    return value + 1;
  }
  uint64_t Tagged(char tag) { return Accept(tag) ? Base62() : 0; }

  void Visit(Rule rule) {
    ok_ = ok_ && depth_ < kMaxDepth;
    if (!ok_) return;
    ++depth_;
    if (Accept('B')) {
      const size_t target = Base62();
      const size_t resume = std::exchange(position_, target);
      Visit(rule);
      position_ = resume;
    } else {
      (this->*rule)();
    }
    --depth_;
  }
  void Each(Rule rule) {
    while (ok_ && !Accept('E')) (this->*rule)();
  }

  void Identifier() {
    Accept('u');
    uint64_t length = 0;
    if (!Accept('0')) {
      while (IsDecimalDigit(Peek())) length = length * 10 + (Next() - '0');
    }
    Accept('_');
    Spend(length);
    position_ += length;
  }

  void Path() {
    const char tag = Next();
    if (tag == 'C' || tag == 'N') {
      if (tag == 'N' && Next() != '\0') Visit(&V0Budget::Path);
      Tagged('s');
      Identifier();
    } else if (tag == 'I') {
      Visit(&V0Budget::Path);
      Each(&V0Budget::GenericArgument);
    } else if (tag == 'M' || tag == 'X' || tag == 'Y') {
      if (tag != 'Y') {
        Tagged('s');
        Visit(&V0Budget::Path);
      }
      AnyType();
      if (tag != 'M') Visit(&V0Budget::Path);
    } else {
      ok_ = false;
    }
  }

  void GenericArgument() {
    if (Accept('L')) {
      Base62();
    } else {
      Visit(Accept('K') ? &V0Budget::Constant : &V0Budget::Type);
    }
  }

  void Constant() {
    if (Next() == 'p') return;
    while (ok_ && Next() != '_') {
    }
  }

  void AnyType() { Visit(&V0Budget::Type); }
  void Type() {
    if (std::string_view("CNIMXY").find(Peek()) != std::string_view::npos) return Path();
    const char tag = Next();
    if (tag == 'R' || tag == 'Q') Tagged('L');
    if (std::string_view("RQPOSA").find(tag) != std::string_view::npos) AnyType();
    if (tag == 'A') Visit(&V0Budget::Constant);
    if (tag == 'T') Each(&V0Budget::AnyType);
    if (tag == 'F' || tag == 'D') Spend(Tagged('G'));  // Each bound lifetime is printed.
    if (tag == 'F') Signature();
    if (tag == 'D') {
      Each(&V0Budget::DynamicTrait);
      Tagged('L');
    }
  }

  void Signature() {
    Accept('U');
    if (Accept('K') && !Accept('C')) Identifier();
    Each(&V0Budget::AnyType);
    AnyType();
  }

  void DynamicTrait() {
    Visit(&V0Budget::Path);
    while (Accept('p')) {
      Identifier();
      AnyType();
    }
  }

  std::string_view text_;
  size_t position_ = 0;
  uint64_t budget_ = 1 << 17;
  int depth_ = 0;
  bool ok_ = true;
};

}  // namespace

std::optional<std::string> DemangleRust(std::string_view symbol) {
  if (symbol.starts_with("_ZN")) return DemangleLegacyRust(symbol.substr(3));
  symbol = symbol.substr(0, symbol.find('.'));  // What follows marks a clone.
  if (!symbol.starts_with("_R") || !V0Budget(symbol.substr(2)).Suffices()) return std::nullopt;
  char* text = llvm::rustDemangle(symbol);
  if (text == nullptr) return std::nullopt;
  std::string name(text);
  std::free(text);
  return name;
}

}  // namespace everflame
