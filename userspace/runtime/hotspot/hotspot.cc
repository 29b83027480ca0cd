#include "userspace/runtime/hotspot/hotspot.h"

#include "userspace/profile/names.h"
#include "userspace/profile/schema.h"
#include "userspace/runtime/hotspot/checks.h"
#include "userspace/runtime/hotspot/jvm_runtime.h"
#include "userspace/runtime/hotspot/probes/pause_reason.h"
#include "userspace/runtime/hotspot/threads/states.h"

namespace everflame {
namespace {

constexpr std::string_view kJvmsStillStarting = "jvms_still_starting";

class HotSpotType final : public RuntimeType {
 public:
  std::string_view name() const override { return "jvm"; }
  bool Recognises(const MappedCode& code) const override { return hotspot::IsLibJvm(code.path); }
  std::unique_ptr<RuntimeLoader> NewLoader(RuntimeContext& context) const override {
    return std::make_unique<hotspot::JvmLoader>(context);
  }
  std::optional<StartUp> start_up() const override {
    return StartUp{.launcher = "java", .left_out_reason = kJvmsStillStarting};
  }

  std::vector<Profile::ValueType> SampleTypes(const RuntimeOptions& options) const override {
    if (!options.sample_allocations) return {};
    return {schema::FindType(names::kAllocSpace).value()};
  }

  std::string_view Explain(std::string_view reason) const override {
    if (reason == kJvmsStillStarting) {
      return "A JVM was left out: it was still starting, so its service_name was not known. Record "
             "for "
             "longer, or select it by pid or runtime.";
    }
    if (reason == hotspot::kStartUpsNotProbed) {
      return "What a JVM allocated while it started is missing: it was probed only afterwards.";
    }
    return {};
  }

  size_t telling_functions() const override { return hotspot::kTellingJvmFrames; }
  std::optional<std::string_view> StateInPause(const Stack& stack, PauseOverlap pause,
                                               FunctionNames functions) const override {
    return hotspot::PauseReason(stack, pause, functions);
  }
  std::optional<std::string_view> StateOnFutex(FunctionNames functions) const override {
    return hotspot::JvmWaitReason(functions);
  }
  size_t CountTellingFrames(std::span<const Frame> frames) const override {
    return hotspot::CountFramesOfJvmWait(frames);
  }
  std::string_view ActivityOf(
      std::string_view of_thread,
      absl::FunctionRef<std::vector<std::string_view>()> functions) const override {
    const bool collects = of_thread == activities::kVm && hotspot::IsCollectingGarbage(functions());
    return collects ? activities::kGc : of_thread;
  }

  void Examine(Checkup& checkup) const override { hotspot::CheckJvm(checkup); }
};

}  // namespace

const RuntimeType& HotSpotRuntime() {
  static const HotSpotType kType;
  return kType;
}

}  // namespace everflame
