#pragma once

#include <functional>
#include <map>
#include <memory>
#include <ostream>
#include <set>
#include <string>
#include <vector>

namespace everflame::test {

struct JavaFrame {
  std::string name;
  std::string file;
  int line = 0;
  std::string mapping;  // Says whether the method was interpreted, compiled or inlined.
};

// One sample of a profile, with everything spelt out. Times are in seconds.
struct Sample {
  bool HasFrame(const std::string& name) const;
  size_t CountFrames(const std::string& pattern) const;
  bool truncated() const;
  // Not marked as truncated, and really begun where threads begin.
  bool complete() const;

  std::vector<std::string> user_frames;  // Outermost first, with inlined calls.
  std::vector<std::string> kernel_frames;
  std::vector<JavaFrame> java_frames;  // The methods among the user frames, in the same order.
  std::map<std::string, std::string> labels;
  double cpu = 0;
  double offcpu = 0;
  double wall = 0;
  double wakeup = 0;
  double allocated = 0;  // Bytes.
};

// A set of samples that can be narrowed and summed:
//
//   samples.With("state", "lock").Under("wait_here").offcpu()
//
// Patterns are RE2's, and may match any part of a name. Printing shows the heaviest stacks.
class Samples {
 public:
  // Fails the test, and gives no samples, unless the file is a valid profile.
  static Samples Load(const std::string& path);

  // Those of `wakeup` and `culprit`, which are about other threads' time, and so are kept apart.
  Samples OfWaiters() const;
  Samples Where(const std::function<bool(const Sample&)>& keep) const;
  Samples With(const std::string& label, const std::string& value) const;
  Samples Without(const std::string& label, const std::string& value) const;
  Samples Under(const std::string& function) const;
  Samples Matching(const std::string& frame_pattern) const;
  Samples Complete() const;
  Samples Incomplete() const;

  double cpu() const { return Sum(&Sample::cpu); }
  double offcpu() const { return Sum(&Sample::offcpu); }
  double wall() const { return Sum(&Sample::wall); }
  double wakeup() const { return Sum(&Sample::wakeup); }
  double allocated() const { return Sum(&Sample::allocated); }
  const Sample& front() const { return *samples_.front(); }
  bool empty() const { return samples_.empty(); }
  std::set<std::string> Values(const std::string& label) const;
  std::set<std::string> FrameNames(const std::string& pattern) const;

  // These describe the whole file.
  double duration() const { return duration_; }
  const std::set<std::string>& mappings() const { return mappings_; }

  friend std::ostream& operator<<(std::ostream& out, const Samples& samples);

 private:
  double Sum(double Sample::* value) const;

  std::vector<std::shared_ptr<const Sample>> samples_, of_waiters_;
  std::set<std::string> mappings_;
  double duration_ = 0;
};

using Names = std::set<std::string>;

}  // namespace everflame::test
