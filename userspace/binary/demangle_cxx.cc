#include "userspace/binary/demangle_cxx.h"

#include <llvm/Demangle/ItaniumDemangle.h>

#include <algorithm>
#include <cstdint>
#include <memory_resource>
#include <type_traits>

// LLVM's ready-made entry points bound neither their recursion nor their output, and a name of 300
// bytes can expand to terabytes. So we drive its parser, and measure the tree before printing it.
namespace everflame {
namespace {

namespace itanium = llvm::itanium_demangle;

constexpr int kMaxCxxDepth = 192;
constexpr uint64_t kMaxCxxNodes = 1 << 16;
constexpr uint64_t kMaxCxxBytes = 1 << 20;

// LLVM's parser dictates the names of these methods.
class NodeArena {
 public:
  void reset() { memory_.release(); }
  template <typename T, typename... Args>
  T* makeNode(Args&&... args) {
    return new (memory_.allocate(sizeof(T))) T(std::forward<Args>(args)...);
  }
  void* allocateNodeArray(size_t count) { return memory_.allocate((count + 1) * sizeof(void*)); }

 private:
  std::pmr::monotonic_buffer_resource memory_{4096};
};

class ShallowParser : public itanium::AbstractManglingParser<ShallowParser, NodeArena> {
 public:
  using Base = AbstractManglingParser;
  using Base::Base;

  itanium::Node* parseType() {
    return Nested([this] { return Base::parseType(); });
  }
  itanium::Node* parseExpr() {
    return Nested([this] { return Base::parseExpr(); });
  }
  itanium::Node* parseTemplateArg() {
    return Nested([this] { return Base::parseTemplateArg(); });
  }
  itanium::Node* parseEncoding(bool with_parameters = true) {
    return Nested([&] { return Base::parseEncoding(with_parameters); });
  }

 private:
  template <typename Parse>
  itanium::Node* Nested(Parse parse) {
    if (depth_ == kMaxCxxDepth || ++calls_ > kMaxCxxNodes) return nullptr;
    ++depth_;
    itanium::Node* node = parse();
    --depth_;
    return node;
  }

  int depth_ = 0;
  uint64_t calls_ = 0;
};

// Estimates the printed size of a tree whose nodes are shared, saturating at kMaxCxxBytes.
class PrintedSize {
 public:
  uint64_t Of(const itanium::Node* node) {
    if (node == nullptr) return 0;
    if (depth_ == kMaxCxxDepth || ++nodes_ > kMaxCxxNodes) return kMaxCxxBytes;
    ++depth_;
    uint64_t bytes = 0;
    node->visit([&](const auto* typed) { bytes = OfParts(*typed); });
    --depth_;
    return std::min(bytes + 2, kMaxCxxBytes);
  }

 private:
  template <typename T>
  uint64_t OfParts(const T& node) {
    uint64_t bytes = 0;
    node.match([&](const auto&... parts) { ((bytes += OfPart(parts)), ...); });
    return bytes;
  }
  uint64_t OfParts(const itanium::ForwardTemplateReference& node) { return Of(node.Ref); }

  // A pack prints one element at a time, and an expansion repeats its pattern for each.
  uint64_t OfParts(const itanium::ParameterPack& node) {
    uint64_t bytes = 0;
    node.match([&](itanium::NodeArray elements) {
      longest_pack_ = std::max(longest_pack_, elements.size());
      for (const itanium::Node* element : elements) bytes = std::max(bytes, Of(element));
    });
    return bytes;
  }

  template <typename T>
    requires std::is_same_v<T, itanium::ParameterPackExpansion> ||
             std::is_same_v<T, itanium::FoldExpr> || std::is_same_v<T, itanium::SizeofParamPackExpr>
  uint64_t OfParts(const T& node) {
    uint64_t bytes = 0;
    node.match([&](const auto&... parts) { ((bytes += OfPart(parts)), ...); });
    return bytes * longest_pack_;
  }

  template <typename T>
  uint64_t OfPart(const T& part) {
    uint64_t bytes = 0;
    if constexpr (std::is_convertible_v<T, const itanium::Node*>) {
      bytes = Of(part);
    } else if constexpr (std::is_same_v<T, itanium::NodeArray>) {
      for (const itanium::Node* element : part) bytes += Of(element);
    } else if constexpr (std::is_same_v<T, std::string_view>) {
      bytes = part.size();
    }
    return bytes;
  }

  int depth_ = 0;
  uint64_t nodes_ = 0;
  size_t longest_pack_ = 1;
};

// Also leaves out the parameters of the function around a lambda, and of a thunk's target.
bool PrintName(const itanium::Node& node, itanium::OutputBuffer& out) {
  bool printed = false;
  switch (node.getKind()) {
    case itanium::Node::KFunctionEncoding:
      return PrintName(*static_cast<const itanium::FunctionEncoding&>(node).getName(), out);
    case itanium::Node::KLocalName: {
      const auto& local = static_cast<const itanium::LocalName&>(node);
      if (!PrintName(*local.Encoding, out)) return false;
      out += "::";
      return PrintName(*local.Entity, out);
    }
    case itanium::Node::KSpecialName:
      static_cast<const itanium::SpecialName&>(node).match(
          [&](std::string_view prefix, const itanium::Node* target) {
            out += prefix;
            printed = PrintName(*target, out);
          });
      return printed;
    default:
      if (out.getCurrentPosition() + PrintedSize().Of(&node) >= kMaxCxxBytes) return false;
      node.print(out);
      return true;
  }
}

}  // namespace

std::optional<std::string> DemangleCxx(std::string_view symbol) {
  if (!symbol.starts_with("_Z")) return std::nullopt;
  symbol = symbol.substr(0, symbol.find('.'));  // What follows marks a clone.
  ShallowParser parser(symbol.data(), symbol.data() + symbol.size());
  const itanium::Node* root = parser.parse();
  if (root == nullptr) return std::nullopt;
  itanium::OutputBuffer out;
  std::optional<std::string> name;
  if (PrintName(*root, out)) name = std::string(std::string_view(out));
  std::free(out.getBuffer());
  return name;
}

}  // namespace everflame
