#pragma once

#include <algorithm>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "userspace/frames/stack.h"
#include "userspace/telemetry/runtime_usage.h"

// What runtimes say about threads, samples and processes. Each string_view is of a constant.
namespace everflame {

struct ThreadLabels {
  std::string name;
  std::string_view activity;

  bool operator==(const ThreadLabels&) const = default;
};

// Data in a file, which is named along with its code.
struct Variable {
  std::shared_ptr<const Code> file;  // A FileCode, or null.
  uint64_t elf_address = 0;

  bool operator==(const Variable&) const = default;
};

// The labels that a single sample has. Most have none, and then this holds no memory.
class SampleLabels {
 public:
  using Label = std::pair<std::string_view, std::string>;

  void Add(std::string_view name, std::string value) {
    auto labels = std::make_shared<std::vector<Label>>(all().begin(), all().end());
    labels->emplace_back(name, std::move(value));
    labels_ = std::move(labels);
  }
  void AddAll(const SampleLabels& other) {
    for (const auto& [name, value] : other.all()) Add(name, value);
  }
  std::span<const Label> all() const { return labels_ ? *labels_ : std::span<const Label>(); }
  // Its name, if it has one, becomes the label `lock`.
  void set_lock_variable(Variable variable) { lock_variable_ = std::move(variable); }
  const Variable& lock_variable() const { return lock_variable_; }
  size_t MemoryBytes() const {
    size_t bytes = labels_ ? sizeof(Label) : 0;
    for (const Label& label : all()) bytes += sizeof(Label) + label.second.size();
    return bytes;
  }

  bool operator==(const SampleLabels& other) const {
    return std::ranges::equal(all(), other.all()) && lock_variable_ == other.lock_variable_;
  }
  template <typename Hash>
  friend Hash AbslHashValue(Hash hash, const SampleLabels& labels) {
    hash = Hash::combine(std::move(hash), labels.lock_variable_.elf_address);
    return labels.labels_ ? Hash::combine(std::move(hash), *labels.labels_) : std::move(hash);
  }

 private:
  std::shared_ptr<const std::vector<Label>> labels_;
  Variable lock_variable_;
};

// How a thread's wait relates to the pauses in which its runtime stops all threads.
struct PauseOverlap {
  enum class Kind : uint8_t { kUnknown, kNone, kSafepoint, kCollection };

  Kind kind = Kind::kUnknown;  // Of the pauses that cover more of the wait. Unknown without probes.
  bool coincides = false;  // The wait lay mostly in pauses, and ended with one or lies within one.
  bool preempted = false;  // The thread was runnable, mostly while a collection ran.

  bool operator==(const PauseOverlap&) const = default;
};

struct SampleAnnotations {
  SampleLabels labels;
  PauseOverlap pause;
  uint64_t lock_id = 0;  // Tells the lock that it waited for from the process's others, if known.
  std::string_view sample_type;  // What the weight of a probe's sample is of.
};

// Who has the lock that a thread waits for.
struct LockOwner {
  uint32_t inner_tid = 0;      // As its process's PID namespace numbers it. 0 if unknown.
  bool wait_is_timed = false;  // The waiter will give up.
};

// How much of something a stack holds, such as bytes in use.
struct LevelSample {
  std::string_view sample_type;
  int64_t value = 0;
  StackPtr stack;
  SampleLabels labels;
};

// What the runtimes of a process have to say as a batch ends.
struct RuntimeReport {
  std::vector<MetricReading> readings;
  std::vector<LevelSample> levels;
};

}  // namespace everflame
