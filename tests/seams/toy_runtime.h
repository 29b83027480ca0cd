#pragma once

#include "userspace/runtime/runtime_type.h"

// A whole runtime, of which the product knows nothing. It takes one program for an interpreter.
namespace everflame::toy {

constexpr std::string_view kInterpreter = "/opt/mixed";
constexpr std::string_view kLiveBytes = "toy_live_bytes";
constexpr std::string_view kSpan = "span_id";
constexpr int64_t kHeapBytes = 1'000'000;
constexpr RuntimeMetric kSpans{"everflame_toy_spans_total", "Spans that were sampled."};

// What the toy has told the collector, for a test to compare with.
struct Truth {
  int64_t spans = 0;
  int reports = 0;
};

class Thread final : public RuntimeThread {
 public:
  void Observe(const Record&) override {}
  const std::shared_ptr<const ThreadLabels>& labels() const override { return labels_; }

 private:
  const std::shared_ptr<const ThreadLabels> labels_ =
      std::make_shared<ThreadLabels>(ThreadLabels{"a name longer than the kernel keeps", "app"});
};

class Interpreter final : public Runtime, public FrameUnwinder {
 public:
  explicit Interpreter(Truth& truth) : truth_(truth) {}

  std::string_view ProgramName() const override { return "toy_shop"; }
  std::unique_ptr<RuntimeThread> NewThread() override { return std::make_unique<Thread>(); }
  FrameUnwinder* unwinder() override { return this; }

  // The interpreter's innermost native frame runs one function of the toy's language.
  void AddFramesAt(uint64_t, uint64_t, std::vector<Frame>& frames) override {
    const Frame running{function_.get(), /*position=*/7};
    const Code* native = frames.back().code;
    if (native->kind() == Code::Kind::kFile &&
        static_cast<const FileCode*>(native)->path == kInterpreter &&
        std::ranges::count(frames, running) == 0) {
      frames.insert(frames.end() - 1, running);
    }
  }

  void Annotate(const Record& record, const StackPtr& stack,
                SampleAnnotations& annotations) override {
    if (record.kind != RECORD_ON_CPU) return;
    annotations.labels.Add(kSpan, "span" + std::to_string(++truth_.spans));
    ++new_spans_;
    if (!allocator_) allocator_ = stack;
  }

  bool Report(RuntimeReport& report) override {
    if (!allocator_) return false;
    ++truth_.reports;
    report.levels.push_back({kLiveBytes, kHeapBytes, allocator_});
    report.readings.push_back({&kSpans, {std::exchange(new_spans_, 0)}});
    return true;
  }

 private:
  Truth& truth_;
  const std::shared_ptr<const NamedCode> function_ =
      std::make_shared<NamedCode>("[toy]", "Basket.price", "basket.toy");
  StackPtr allocator_;
  int64_t new_spans_ = 0;
};

class Type final : public RuntimeType {
 public:
  explicit Type(Truth& truth) : truth_(truth) {}

  std::string_view name() const override { return "toy"; }
  bool Recognises(const MappedCode& code) const override { return code.path == kInterpreter; }
  std::unique_ptr<RuntimeLoader> NewLoader(RuntimeContext&) const override {
    return std::make_unique<Loader>(truth_);
  }

  std::vector<Profile::ValueType> SampleTypes(const RuntimeOptions&) const override {
    return {{std::string(kLiveBytes), "bytes", /*is_level=*/true}};
  }
  std::vector<Profile::LabelType> LabelTypes() const override {
    return {{std::string(kSpan), Profile::LabelType::Scope::kSample,
             Profile::LabelType::Cardinality::kHigh}};
  }

 private:
  struct Loader final : RuntimeLoader {
    explicit Loader(Truth& told) : truth(told) {}
    std::unique_ptr<Runtime> Load(RuntimeHost&) override {
      return std::make_unique<Interpreter>(truth);
    }

    Truth& truth;
  };

  Truth& truth_;
};

}  // namespace everflame::toy
