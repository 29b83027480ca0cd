#pragma once

#include <sys/types.h>

#include <functional>
#include <string>

namespace everflame::test {

// How a command ended.
struct Outcome {
  // The sum of the numbers that a workload reported under `name`. Fails the test if there is none.
  double Truth(const std::string& name) const;

  int status = -1;  // As a shell gives it: 128 + N after signal N.
  std::string out;
  std::string err;
  double peak_memory_mib = 0;
  // The hypervisor's share of all CPUs meanwhile, in seconds. Samples count it as running time, and
  // a thread's CPU clock does not.
  double stolen = 0;
};

// A bash command that runs beside the test, with everflame, the workloads and the test tools on its
// PATH. Its process group is killed when this object or the test program ends. The object waits
// until the group is gone.
class Job {
 public:
  explicit Job(const std::string& command);
  Job(const Job&) = delete;
  Job& operator=(const Job&) = delete;
  ~Job();

  // A simple command takes the shell's place, and so has this number.
  pid_t pid() const { return pid_; }
  void SignalGroup(int signal) const;

  // Waits for a match in either output stream, and returns the pattern's one group.
  std::string Await(const std::string& pattern) const;
  Outcome Finish();

 private:
  bool Running() const;

  std::string stream_prefix_;
  double stolen_at_start_;
  pid_t pid_;
  bool finished_ = false;
};

// Runs a command to its end.
Outcome Shell(const std::string& command);

// The standard output of a command that has to succeed.
std::string Output(const std::string& command);

// Shell commands that wait until the last background job has become the program of that name.
std::string UntilItRuns(const std::string& name);

// Polls for a minute at most.
bool Eventually(const std::function<bool()>& condition);

}  // namespace everflame::test
