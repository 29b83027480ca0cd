#include "userspace/runtime/jit/jit.h"

#include "userspace/base/shared_budget.h"
#include "userspace/base/text.h"
#include "userspace/runtime/jit/perf_map.h"

namespace everflame {
namespace {

std::string PerfMapPath(const auto& inner_pid) {
  return fmt::format("/tmp/perf-{}.map", inner_pid);
}

// Code that the perf map had not named when it was sampled. Some runtimes write theirs as they
// exit.
struct UnlistedCode final : GeneratedCode {
  std::shared_ptr<const NamedCode> FindLate(uint64_t address) const override {
    return map ? map->Find(address, PerfMap::kLatest) : nullptr;
  }

  // May be null. It belongs to the draining thread until that has stopped.
  std::unique_ptr<PerfMap> map;
};

struct JitLoader final : RuntimeLoader {
  explicit JitLoader(RuntimeContext& session) : context(session) {}
  std::unique_ptr<Runtime> Load(RuntimeHost& host) override;

  RuntimeContext& context;
  SharedBudget memory{2 * context.options.max_names_bytes};
  const int64_t start_unix_offset_ns = UnixNs() - MonotonicNs();
};

class Jit final : public Runtime {
 public:
  Jit(RuntimeHost& host, JitLoader& loader)
      : host_(host), loader_(loader), memory_(loader.memory) {}

  void Observe(const Record& record) override {
    sample_ns_ = record.time_ns;
    in_use_.clear();
  }

  // The perf map may go with the process.
  void OnEnd() override {
    has_ended_ = true;
    if (map() == nullptr) return;
    Poll();
    map()->StopKeepingOpen();
  }

  void ReleaseMemory(Pressure pressure) override {
    if (pressure >= Pressure::kRate) Shrink();
  }

  std::optional<Frame> NameGeneratedCode(uint64_t address) override {
    if (!unlisted_) Open();
    loader_.context.urgency.code_is_short_lived = true;
    if (polled_in_drain_ != loader_.context.drain) Poll();
    std::shared_ptr<const NamedCode> named =
        map() != nullptr ? map()->Find(address, sample_ns_ + unix_offset_ns_) : nullptr;
    if (!named) return Frame{.code = unlisted_.get(), .position = address};
    // The next lookup may read a line that replaces this one.
    return Frame{.code = in_use_.emplace_back(std::move(named)).get()};
  }

 private:
  PerfMap* map() const { return unlisted_ ? unlisted_->map.get() : nullptr; }

  void Open() {
    unlisted_ = std::make_shared<UnlistedCode>();
    const std::shared_ptr<ProcessRoot> root = host_.root();
    if (!root) return;
    root->KeepJailOpen();  // The map may be written as the process exits.
    const RuntimeContext& context = loader_.context;
    const PerfMapLimits limits{
        .max_memory_bytes = context.options.max_names_bytes,
        .max_bytes_per_poll = context.options.max_read_bytes,
        // The map may have been written before the clock stepped forward.
        .not_before_unix_ns = static_cast<int64_t>(host_.latest().process_start_ns) +
                              std::min(UnixNs() - MonotonicNs(), loader_.start_unix_offset_ns)};
    unlisted_->map = std::make_unique<PerfMap>(
        std::shared_ptr<const RootDirectory>(root, &root->directory()),
        PerfMapPath(host_.latest().inner_pid), limits, context.descriptors);
    if (has_ended_) OnEnd();
  }

  // Gives up half of a large perf map, for good.
  void Shrink() {
    constexpr size_t kSparedBytes = 128 << 10;
    if (map() == nullptr) return;
    map()->ShrinkTo(std::max(map()->MemoryBytes() / 2, kSparedBytes));
    memory_.Set(map()->MemoryBytes());
  }

  void Poll() {
    SessionStats::Counts& discarded = loader_.context.discarded;
    polled_in_drain_ = loader_.context.drain;
    unix_offset_ns_ = UnixNs() - MonotonicNs();
    if (map() == nullptr) return;
    if (memory_.MustShrink()) {
      Shrink();
      ++discarded["perf_maps_over_limit"];
    }
    PerfMap& perf_map = *map();
    perf_map.Poll();
    memory_.Set(perf_map.MemoryBytes());
    discarded["perf_map_bad_lines"] +=
        perf_map.bad_lines() - std::exchange(counted_bad_lines_, perf_map.bad_lines());
    discarded["perf_map_entries_over_limit"] +=
        perf_map.dropped_entries() -
        std::exchange(counted_dropped_entries_, perf_map.dropped_entries());
  }

  RuntimeHost& host_;
  JitLoader& loader_;
  SharedBudget::Share memory_;
  std::shared_ptr<UnlistedCode> unlisted_;  // Null until a frame lies in generated code.
  std::optional<uint64_t> polled_in_drain_;
  int64_t sample_ns_ = 0;
  int64_t unix_offset_ns_ = 0;
  uint64_t counted_bad_lines_ = 0;
  uint64_t counted_dropped_entries_ = 0;
  bool has_ended_ = false;
  std::vector<std::shared_ptr<const NamedCode>> in_use_;
};

std::unique_ptr<Runtime> JitLoader::Load(RuntimeHost& host) {
  return std::make_unique<Jit>(host, *this);
}

Check CheckPerfMap(pid_t pid, const RootDirectory* root) {
  std::string inner_pid;
  ForEachLine(fmt::format("/proc/{}/status", pid), [&](std::string_view line) {
    if (TakeWord(line) == "NSpid:") inner_pid = Split(line, '\t').back();
  }).IgnoreError();
  const std::string path = PerfMapPath(inner_pid);
  if (root != nullptr && root->OpenRegularFile(path).ok()) {
    return {.name = "generated code", .detail = "named from " + path};
  }
  return {"generated code", Check::Status::kWarning,
          fmt::format("it has no names without {}", path),
          "have the runtime write a perf map, as 'node --perf-basic-prof' does"};
}

class JitType final : public RuntimeType {
 public:
  std::string_view name() const override { return {}; }
  bool Recognises(const MappedCode& code) const override { return code.may_be_generated; }
  std::unique_ptr<RuntimeLoader> NewLoader(RuntimeContext& context) const override {
    return std::make_unique<JitLoader>(context);
  }

  void Examine(Checkup& checkup) const override {
    const bool generates_code = std::ranges::any_of(checkup.mappings, [](const Mapping& mapping) {
      return mapping.path.empty() || mapping.is_shared_memory();
    });
    if (!generates_code || checkup.has_names_for_generated_code) return;
    checkup.checks.push_back(CheckPerfMap(checkup.pid, checkup.root));
  }
};

}  // namespace

const RuntimeType& JitRuntime() {
  static const JitType kType;
  return kType;
}

}  // namespace everflame
