#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "userspace/base/descriptor_cache.h"
#include "userspace/base/files.h"

namespace everflame {

// Follows a text file that somebody else appends to, replaces or rewrites in place.
class FollowedFile {
 public:
  enum class Change : uint8_t { kNone, kAppended, kRewritten };

  // The file is ignored until it has been written at or after `not_before_unix_ns`.
  FollowedFile(std::shared_ptr<const RootDirectory> root, std::string path,
               int64_t not_before_unix_ns, std::shared_ptr<DescriptorCache> descriptors);

  // Looks at the file. After kRewritten, reading starts again from the first line.
  Change Check();

  // Visits the whole lines in the next `max_bytes` of what Check saw, without their newlines.
  void ReadLines(uint64_t max_bytes, const std::function<void(std::string_view)>& visit);

  // From now on the file is open only while it is being read.
  void StopKeepingOpen();

  bool has_unread_bytes() const { return offset_ < seen_.size; }
  int64_t modified_unix_ns() const { return seen_.modified_unix_ns; }
  uint64_t overlong_lines() const { return overlong_lines_; }

 private:
  struct Version {
    uint64_t device = 0;
    uint64_t inode = 0;
    uint64_t size = 0;
    int64_t modified_unix_ns = 0;

    bool operator==(const Version&) const = default;
  };

  std::optional<Version> Reopen();
  bool WasRewritten(const Version& current);
  size_t Fingerprint(uint64_t length) const;
  void SplitLines(std::string_view text, const std::function<void(std::string_view)>& visit);

  std::shared_ptr<const RootDirectory> root_;
  std::string path_;
  int64_t not_before_unix_ns_;
  SharedDescriptor file_;       // From a Check that finds a change until ReadLines.
  DescriptorCache::Slot kept_;  // The path may vanish with its container.
  bool keeps_open_ = true;
  Version seen_;
  bool may_have_changed_ = false;  // Even if the version stays the same.
  bool modified_without_growth_ = false;
  uint64_t offset_ = 0;
  size_t fingerprint_ = 0;  // Of the bytes before `offset_`.
  std::string cut_line_;
  bool skipping_line_ = false;
  uint64_t overlong_lines_ = 0;
};

}  // namespace everflame
