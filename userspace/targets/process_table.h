#pragma once

#include <absl/container/flat_hash_set.h>

#include "userspace/kernel/cpus/mapping_events.h"
#include "userspace/targets/process_image.h"

namespace everflame {

// Follows the target's processes through fork, exec and the reuse of pids.
class ProcessTable {
 public:
  explicit ProcessTable(ImageContext& context) : context_(context) {}

  // Keeps the mappings of a process that will be a target from its next exec on.
  void Expect(pid_t pid);
  void OnMappingEvent(const MappingEvent& event);

  // The image that the record is about, with the mappings that it had at that time.
  const std::shared_ptr<ProcessImage>& ImageFor(const Record& record);

  // Null if the process has since called exec, or has been forgotten.
  ProcessImage* Find(pid_t pid, uint64_t image) const;
  void ForEach(absl::FunctionRef<void(ProcessImage&)> visit) const;

  // Lets go of the files of the processes that have ended.
  void EndDrain();
  void ReleaseCaches(Pressure pressure);
  void ForgetUnseenSince(int64_t time_ns);
  size_t size() const { return processes_.size(); }

 private:
  using ImageKey = std::pair<uint64_t, uint32_t>;

  struct Entry {
    std::shared_ptr<ProcessImage> image;
    std::optional<ImageKey> key;  // Unknown between an exec and the next record.
    int64_t last_seen_ns = 0;
    bool needs_proc = false;  // Events alone do not give all its mappings.
    int64_t read_proc_at_ns = 0;
    int proc_reads = 0;
    uint32_t code_pages = 0;
  };

  Entry& Replace(pid_t pid);
  Entry& AddChild(const Record& record);
  void ReadProc(Entry& entry, pid_t pid, pid_t thread);
  void MakeUpForLostEvents();

  ImageContext& context_;
  std::vector<std::shared_ptr<ProcessImage>> ended_;  // In this drain.
  absl::flat_hash_set<pid_t> have_new_files_;         // Likewise.
  absl::flat_hash_set<pid_t> may_lack_mappings_;      // Young when events were lost.
  uint64_t closed_roots_ = 0;
  absl::flat_hash_map<pid_t, Entry> processes_;
  uint64_t last_image_id_ = 0;
  bool has_unwatched_cpus_ = false;
};

}  // namespace everflame
