#pragma once

#include "tests/unit/profile/test_profiles.h"
#include "userspace/analysis/report/report.h"
#include "userspace/profile/idle.h"

namespace everflame {

constexpr const char* kInPool = "java.util.concurrent.ThreadPoolExecutor.runWorker;";

// One process over ten seconds. Whatever time a thread has left, it is idle.
class Scene {
 public:
  Scene& Thread(const std::string& name, const std::string& activity = "app") {
    labels_ = {{"process", "server"}, {"pid", "1"}, {"thread", name}, {"activity", activity}};
    labels_["tid"] = std::to_string(samples_.size() + 2);
    idle_ = samples_.size();
    samples_.push_back({"start;wait", {0, 10'000'000'000}, labels_});
    samples_.back().labels["state"] = "idle";
    return *this;
  }

  Scene& Runs(const std::string& stack, double seconds, const std::string& syscall = "") {
    return Waits("running", stack, seconds, syscall);
  }

  Scene& Waits(const std::string& state, const std::string& stack, double seconds,
               const std::string& syscall = "") {
    const auto ns = static_cast<int64_t>(seconds * 1e9);
    samples_[idle_].values[1] -= ns;
    samples_.push_back({stack, {0, 0}, labels_});
    samples_.back().values[state == "running" ? 0 : 1] = ns;
    samples_.back().labels.insert({{"state", state}, {"syscall", syscall}});
    return *this;
  }

  // Of all the samples so far.
  Scene& Label(const std::string& label, const std::string& value) {
    for (TestSample& sample : samples_) sample.labels[label] = value;
    return *this;
  }

  void Drop(const std::string& label) {
    for (TestSample& sample : samples_) sample.labels.erase(label);
  }

  Profile profile() const {
    Profile made = MakeProfile(samples_);
    made.duration_ns = 10'000'000'000;
    MarkIdle(made);
    return made;
  }
  Report report(const std::string& selector = "") const {
    return MakeReport(profile(), *Selector::Parse(selector));
  }

 private:
  std::vector<TestSample> samples_;
  std::map<std::string, std::string> labels_;
  size_t idle_ = 0;
};

inline std::vector<std::string> Kinds(const Report& report) {
  std::vector<std::string> kinds;
  kinds.reserve(report.findings.size());
  for (const Finding& finding : report.findings) kinds.emplace_back(finding.kind);
  return kinds;
}

}  // namespace everflame
