#include "userspace/runtime/go/go.h"

#include "userspace/profile/schema.h"

namespace everflame {
namespace {

class GoType final : public RuntimeType {
 public:
  std::string_view name() const override { return "go"; }
  bool Recognises(const MappedCode& code) const override {
    return code.region != nullptr && code.region->table != nullptr && code.region->table->is_go();
  }
  std::unique_ptr<RuntimeLoader> NewLoader(RuntimeContext& context) const override {
    return std::make_unique<SimpleLoader<Runtime>>(context);
  }

  std::optional<std::string_view> StateOnFutex(FunctionNames functions) const override {
    for (const std::string_view function : functions) {
      if (function.starts_with("runtime.notesleep") || function.starts_with("runtime.notetsleep")) {
        return states::kIdle;
      }
      if (function.starts_with("runtime.lock")) return states::kLock;
    }
    return std::nullopt;
  }
};

}  // namespace

const RuntimeType& GoRuntime() {
  static const GoType kType;
  return kType;
}

}  // namespace everflame
