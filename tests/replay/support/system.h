#pragma once

#include <sys/stat.h>
#include <sys/uio.h>
#include <sys/vfs.h>

#include <array>
#include <atomic>
#include <map>
#include <mutex>
#include <optional>
#include <span>
#include <string>

#include "tests/replay/case.pb.h"

namespace everflame::replay {

// Stands between the collector and the operating system, for all threads of the process. The linker
// sends the C library's functions here. There is one at a time.
class System {
 public:
  using Call = std::array<long, 7>;  // The number, then the arguments.

  // While this lives, the clocks stand at `now_ns`, and paths and memory are the case's business.
  // Descriptors that are opened meanwhile remain so until they are closed.
  class Moment {
   public:
    Moment(System& system, int64_t now_ns)
        : system_(system), outer_ns_(system.now_ns_.exchange(now_ns)) {}
    Moment(const Moment&) = delete;
    Moment& operator=(const Moment&) = delete;
    ~Moment() { system_.now_ns_ = outer_ns_; }

   private:
    System& system_;
    const int64_t outer_ns_;
  };
  static constexpr int64_t kRealTime = 0;  // A moment for calls that are not the collector's.

  explicit System(const pb::Case& recorded);
  System(const System&) = delete;
  System& operator=(const System&) = delete;
  virtual ~System();

  int64_t now_ns() const { return now_ns_; }
  const pb::Case& recorded() const { return recorded_; }

  // Here and below, a failure is a negative errno. Nothing if the kernel is to answer.
  std::optional<long> Intercept(const Call& call);

 protected:
  struct Opened {
    long fd = 0;
    int file = 0;  // An index into the case's files.
  };

  static long CallKernel(const Call& call);

  // `call` is the one that is being answered.
  virtual Opened Open(std::optional<int> directory, const std::string& path, const Call& call) = 0;
  virtual long Reopen(const Call& call) = 0;
  virtual long Read(int file, uint64_t offset, std::span<uint8_t> out, const Call& call) = 0;
  virtual long ReadMemory(pid_t pid, std::span<const iovec> ranges, std::span<uint8_t> out,
                          const Call& call) = 0;
  virtual long Inspect(int file, struct statx& status, const Call& call) = 0;

 private:
  struct OpenFile {
    int file = 0;
    uint64_t offset = 0;
  };

  std::optional<long> InterceptOpen(const Call& call);
  std::optional<long> InterceptUse(OpenFile& open, const Call& call);

  const pb::Case& recorded_;
  std::atomic<int64_t> now_ns_ = kRealTime;
  std::mutex mutex_;
  std::map<int, OpenFile> open_;  // By descriptor.
};

}  // namespace everflame::replay
