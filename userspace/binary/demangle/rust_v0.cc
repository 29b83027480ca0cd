#include <llvm/Demangle/Demangle.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <utility>

#include "userspace/binary/demangle/rust.h"

namespace everflame {
namespace {

// Rewrites a v0 name without back references, on a budget. LLVM prints as it parses and has no
// limit, so a name whose references double at each level must not reach it. Nor does it know
// compound constants and pattern types, so these become simpler ones.
class V0Expander {
 public:
  V0Expander(std::string_view text, bool omits_generic_arguments)
      : text_(text), omits_generic_arguments_(omits_generic_arguments) {}

  std::optional<std::string> Expand() && {
    Visit(&V0Expander::Path);
    // The crate that instantiated it may follow, and then the mark of a clone.
    const auto is_at_end = [this] { return Peek() == '\0' || Peek() == '.' || Peek() == '$'; };
    if (!is_at_end()) Omit([this] { Visit(&V0Expander::Path); });
    return ok_ && is_at_end() ? std::optional(std::move(out_)) : std::nullopt;
  }

 private:
  using Rule = void (V0Expander::*)();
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
    out_ += c;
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
    if (const size_t kept = out_.size(); Accept('B')) {
      const size_t target = Base62();
      out_.resize(kept);
      const size_t resume = std::exchange(position_, target);
      if (!is_omitting_) Visit(rule);
      position_ = resume;
    } else {
      (this->*rule)();
    }
    --depth_;
  }
  void Each(Rule rule) {
    while (ok_ && !Accept('E')) (this->*rule)();
  }
  // Passes over some of the name, and writes nothing for it.
  template <typename Parse>
  void Omit(Parse parse) {
    const size_t kept = out_.size();
    const bool was_omitting = std::exchange(is_omitting_, true);
    parse();
    is_omitting_ = was_omitting;
    out_.resize(kept);
  }

  void Identifier() {
    Accept('u');
    uint64_t length = 0;
    if (!Accept('0')) {
      while (Peek() >= '0' && Peek() <= '9') length = length * 10 + (Next() - '0');
    }
    Accept('_');
    Spend(length);
    if (ok_) out_ += text_.substr(std::min(position_, text_.size()), length);
    position_ += length;
  }

  void Path() {
    const char tag = Next();
    if (tag == 'C' || tag == 'N') {
      if (tag == 'N' && Next() != '\0') Visit(&V0Expander::Path);
      Tagged('s');
      Identifier();
    } else if (tag == 'I' && omits_generic_arguments_) {
      out_.pop_back();
      Visit(&V0Expander::Path);
      Omit([this] { Each(&V0Expander::GenericArgument); });
    } else if (tag == 'I') {
      Visit(&V0Expander::Path);
      Each(&V0Expander::GenericArgument);
    } else if (tag == 'M' || tag == 'X' || tag == 'Y') {
      if (tag != 'Y') {
        Tagged('s');
        Visit(&V0Expander::Path);
      }
      AnyType();
      if (tag != 'M') Visit(&V0Expander::Path);
    } else {
      ok_ = false;
    }
  }

  void GenericArgument() {
    if (Accept('L')) {
      Base62();
    } else {
      Visit(Accept('K') ? &V0Expander::Constant : &V0Expander::Type);
    }
  }

  void AnyConstant() { Visit(&V0Expander::Constant); }
  void Constant() {
    if (std::string_view("eRQATV").find(Peek()) != std::string_view::npos) {
      const bool is_argument = out_.ends_with('K');
      if (Peek() == 'V' && is_argument) {
        out_.pop_back();  // A struct or a variant is shown as a type.
        Omit([this] { Next(); });
        Visit(&V0Expander::Path);
        Omit([this] { Fields(); });
      } else {
        Omit([this] { CompoundConstant(); });
        out_ += 'p';
      }
    } else if (Next() != 'p') {
      Digits();
    }
  }
  void Digits() {
    while (ok_ && Next() != '_') {
    }
  }
  void CompoundConstant() {
    const char tag = Next();
    if (tag == 'e') Digits();
    if (tag == 'R' || tag == 'Q') AnyConstant();
    if (tag == 'A' || tag == 'T') Each(&V0Expander::AnyConstant);
    if (tag != 'V') return;
    Visit(&V0Expander::Path);
    Fields();
  }
  void Fields() {
    const char kind = Next();
    if (kind == 'T') Each(&V0Expander::AnyConstant);
    if (kind == 'S') Each(&V0Expander::NamedField);
  }
  void NamedField() {
    Tagged('s');
    Identifier();
    AnyConstant();
  }

  void AnyPattern() { Visit(&V0Expander::Pattern); }
  void Pattern() {
    const char tag = Next();
    if (tag == 'O') Each(&V0Expander::AnyPattern);
    for (int bound = 0; tag == 'R' && bound < 2; ++bound) AnyConstant();
  }

  void AnyType() { Visit(&V0Expander::Type); }
  void Type() {
    if (std::string_view("CNIMXY").find(Peek()) != std::string_view::npos) return Path();
    const char tag = Next();
    if (tag == 'W') {
      out_.pop_back();
      AnyType();
      Omit([this] { AnyPattern(); });
    }
    if (tag == 'R' || tag == 'Q') Tagged('L');
    if (std::string_view("RQPOSA").find(tag) != std::string_view::npos) AnyType();
    if (tag == 'A') AnyConstant();
    if (tag == 'T') Each(&V0Expander::AnyType);
    if (tag == 'F' || tag == 'D') Spend(Tagged('G'));  // Each bound lifetime is printed.
    if (tag == 'F') Signature();
    if (tag == 'D') {
      Each(&V0Expander::DynamicTrait);
      Tagged('L');
    }
  }

  void Signature() {
    Accept('U');
    if (Accept('K') && !Accept('C')) Identifier();
    Each(&V0Expander::AnyType);
    AnyType();
  }

  void DynamicTrait() {
    Visit(&V0Expander::Path);
    while (Accept('p')) {
      Identifier();
      if (Peek() == 'K') {  // An associated constant, where LLVM expects a type.
        Omit([this] { GenericArgument(); });
        out_ += 'p';
      } else {
        AnyType();
      }
    }
  }

  std::string_view text_;
  bool omits_generic_arguments_;
  bool is_omitting_ = false;
  std::string out_ = "_R";
  size_t position_ = 0;
  uint64_t budget_ = 1 << 17;
  int depth_ = 0;
  bool ok_ = true;
};

}  // namespace

std::optional<std::string> DemangleRustV0(std::string_view symbol) {
  if (!symbol.starts_with("_R")) return std::nullopt;
  std::optional<std::string> expanded = V0Expander(symbol.substr(2), false).Expand();
  if (!expanded) expanded = V0Expander(symbol.substr(2), true).Expand();
  char* text = expanded ? llvm::rustDemangle(*expanded) : nullptr;
  if (text == nullptr) return std::nullopt;
  std::string name(text);
  std::free(text);
  return name;
}

}  // namespace everflame
