#pragma once

#include "userspace/process/mapping.h"
#include "userspace/profile/profile.h"
#include "userspace/runtime/runtime.h"
#include "userspace/telemetry/check.h"

namespace everflame {

// The names of a stack's functions, leaf first.
using FunctionNames = std::span<const std::string_view>;

// `doctor`'s look at one process.
struct Checkup {
  pid_t pid = 0;
  std::span<const Mapping> mappings;
  const RootDirectory* root = nullptr;  // May be null.
  std::vector<Check> checks;
  bool has_names_for_generated_code = false;
};

// One type of runtime, such as a virtual machine. It is constant, so any thread may use it.
// registry.cc lists those that are built in.
class RuntimeType {
 public:
  // For a runtime that says which program it runs, though only after it has started up.
  struct StartUp {
    std::string_view launcher;  // A process of this name is about to load the runtime.
    // The reason in SessionStats::discarded for a process that was left out while it started.
    std::string_view left_out_reason;
  };

  static constexpr size_t kNativeTellingFunctions = 12;
  static constexpr size_t kNativeTellingFrames = 8;

  virtual ~RuntimeType() = default;

  // The value of the label `runtime`. Empty to leave that to others.
  virtual std::string_view name() const = 0;
  // Asked about each mapping when it appears, and again once its file has been opened.
  virtual bool Recognises(const MappedCode& code) const = 0;
  // `context` outlives the result.
  virtual std::unique_ptr<RuntimeLoader> NewLoader(RuntimeContext& context) const = 0;
  virtual std::optional<StartUp> start_up() const { return std::nullopt; }

  // The sample types that it records with these options, and those of its labels that the schema
  // does not have.
  virtual std::vector<Profile::ValueType> SampleTypes(const RuntimeOptions&) const { return {}; }
  virtual std::vector<Profile::LabelType> LabelTypes() const { return {}; }
  // A sentence for one of its reasons in SessionStats::discarded, if that means missing samples.
  virtual std::string_view Explain(std::string_view /*reason*/) const { return {}; }

  // How many of the innermost functions the next two need.
  virtual size_t telling_functions() const { return kNativeTellingFunctions; }
  // The `state` of a thread that a pause has stopped. Nothing if it would have waited anyway.
  virtual std::optional<std::string_view> StateInPause(const Stack&, PauseOverlap,
                                                       FunctionNames) const {
    return std::nullopt;
  }
  // The `state` of a thread that waits on a futex, if it is one of the runtime's own waits.
  virtual std::optional<std::string_view> StateOnFutex(FunctionNames) const { return std::nullopt; }
  // How many frames must stay for those two when a stack is cut short. They have no names yet.
  virtual size_t CountTellingFrames(std::span<const Frame>) const { return kNativeTellingFrames; }
  // The `activity` of one sample, where that can differ from its thread's.
  virtual std::string_view ActivityOf(
      std::string_view of_thread,
      absl::FunctionRef<std::vector<std::string_view>()> /*functions*/) const {
    return of_thread;
  }

  // Adds its checks, if the process has this runtime.
  virtual void Examine(Checkup&) const {}
};

using RuntimeTypes = absl::InlinedVector<const RuntimeType*, 2>;

// For a runtime whose processes share nothing. Its constructor may take the host and the context.
template <typename Instance>
class SimpleLoader final : public RuntimeLoader {
 public:
  explicit SimpleLoader(RuntimeContext& context) : context_(context) {}

  std::unique_ptr<Runtime> Load(RuntimeHost& host) override {
    if constexpr (std::is_default_constructible_v<Instance>) {
      return std::make_unique<Instance>();
    } else {
      return std::make_unique<Instance>(host, context_);
    }
  }

 private:
  RuntimeContext& context_;
};

}  // namespace everflame
