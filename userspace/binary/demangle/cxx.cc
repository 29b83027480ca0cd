#include "userspace/binary/demangle/cxx.h"

#include <llvm/Demangle/ItaniumDemangle.h>

#include <algorithm>
#include <cstdint>
#include <memory_resource>
#include <tuple>
#include <type_traits>

// LLVM's ready-made entry points bound neither their recursion nor their output, and a name of 300
// bytes can expand to terabytes. So we drive its parser, and measure the tree before printing it.
namespace everflame {
namespace {

namespace itanium = llvm::itanium_demangle;

constexpr int kMaxCxxDepth = 192;
constexpr uint64_t kMaxCxxNodes = 1 << 16;
constexpr uint64_t kMaxCxxBytes = 1 << 20;
// g++ calls the type of a coroutine's frame by the coroutine's symbol and this.
constexpr std::string_view kCoroutineFrame = ".Frame";

// LLVM's parser dictates the names of these methods.
class NodeArena {
 public:
  void reset() { memory_.release(); }
  template <typename T, typename... Args>
  itanium::Node* makeNode(Args&&... args) {
    if constexpr (std::is_same_v<T, itanium::ModuleEntity>) {
      return std::get<1>(std::tie(args...));  // A module is no part of how source code names it.
    } else if constexpr (std::is_same_v<T, itanium::TemplateArgs>) {
      if (omits_template_arguments) return makeNode<itanium::NameType>("<...>");
    }
    return new (memory_.allocate(sizeof(T))) T(std::forward<Args>(args)...);
  }
  void* allocateNodeArray(size_t count) { return memory_.allocate((count + 1) * sizeof(void*)); }

  bool omits_template_arguments = false;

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
    // LLVM 19 would otherwise fail on `operator std::string`, whose type has nested arguments.
    const itanium::ScopedOverride<bool> nested_arguments(TryToParseTemplateArgs, true);
    return Nested([this] { return consumeIf('I') ? ParseOldPack() : Base::parseTemplateArg(); });
  }
  itanium::Node* parseEncoding(bool with_parameters = true) {
    if (!consumeIf("GTt")) consumeIf("GTn");  // g++'s clones for transactional memory.
    return Nested([&] { return Base::parseEncoding(with_parameters); });
  }

  // LLVM 19 forgets the arguments of a generic lambda before it reads the parameters that use them.
  itanium::Node* parseTemplateParam() {
    const char* start = First;
    itanium::Node* node = Base::parseTemplateParam();
    const bool is_well_formed = First != start && First[-1] == '_';
    return node == nullptr && is_well_formed ? make<itanium::NameType>("auto") : node;
  }

  // g++ writes `std::is_same<A, B>::value` in an older way: any type, and then the member.
  itanium::Node* parseUnresolvedName(bool is_global) {
    const auto [start, substitutions, names] = std::tuple(First, Subs.size(), Names.size());
    if (itanium::Node* node = Base::parseUnresolvedName(is_global)) return node;
    First = start;
    Subs.shrinkToSize(substitutions);
    Names.shrinkToSize(names);
    itanium::Node* type = consumeIf("sr") ? parseType() : nullptr;
    itanium::Node* member = type != nullptr ? parseBaseUnresolvedName() : nullptr;
    return member != nullptr ? make<itanium::QualifiedName>(type, member) : nullptr;
  }

  itanium::Node* parseSourceName(NameState* /*unused*/) {
    itanium::Node* node = Base::parseSourceName(nullptr);
    const bool is_frame = node != nullptr && node->getBaseName().ends_with(kCoroutineFrame);
    return is_frame ? make<itanium::NameType>("Frame") : node;
  }

 private:
  // g++ still gives some functions an alias with the packs of its older ABI.
  itanium::Node* ParseOldPack() {
    const size_t first = Names.size();
    while (!consumeIf('E')) {
      itanium::Node* argument = parseTemplateArg();
      if (argument == nullptr) return nullptr;
      Names.push_back(argument);
    }
    return make<itanium::TemplateArgumentPack>(popTrailingNodeArray(first));
  }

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
    case itanium::Node::KDotSuffix:  // It marks a clone.
      static_cast<const itanium::DotSuffix&>(node).match(
          [&](const itanium::Node* function, std::string_view) {
            printed = PrintName(*function, out);
          });
      return printed;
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

// The body of a coroutine, as g++ compiles it, takes only the frame. Its own name lacks the
// template arguments, but that of the frame's type has them.
std::string_view CoroutineOf(std::string_view symbol) {
  const size_t end = std::min(symbol.rfind(".Frame.actor"), symbol.rfind(".Frame.destroy"));
  if (end == std::string_view::npos) return symbol;
  for (size_t start = end; start > 0 && (start = symbol.rfind("_Z", start - 1)) > 0;) {
    if (start == std::string_view::npos) break;
    if (symbol.substr(0, start).ends_with(std::to_string(end + kCoroutineFrame.size() - start))) {
      return symbol.substr(start, end - start);
    }
  }
  return symbol;
}

std::optional<std::string> PrintCxx(std::string_view symbol, bool omits_template_arguments) {
  ShallowParser parser(symbol.data(), symbol.data() + symbol.size());
  parser.ASTAllocator.omits_template_arguments = omits_template_arguments;
  // Only the name of one of clang's blocks goes on after the parameters.
  const itanium::Node* root = parser.parse(/*ParseParams=*/symbol.starts_with("___Z"));
  if (root == nullptr) return std::nullopt;
  itanium::OutputBuffer out;
  std::optional<std::string> name;
  if (PrintName(*root, out)) name = std::string(std::string_view(out));
  std::free(out.getBuffer());
  return name;
}

}  // namespace

std::optional<std::string> DemangleCxx(std::string_view symbol) {
  symbol = CoroutineOf(symbol);
  std::optional<std::string> name = PrintCxx(symbol, /*omits_template_arguments=*/false);
  return name ? name : PrintCxx(symbol, /*omits_template_arguments=*/true);
}

}  // namespace everflame
