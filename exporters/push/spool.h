#pragma once

#include <set>

#include "exporters/push/outbox.h"

namespace everflame {

// A copy on disk of the requests that wait for one store, a file for each. A request leaves the
// disk before it is sent, so no crash makes the next run send it again. While the store keeps up,
// none waits, and none is written.
class Spool {
 public:
  struct Counts {
    uint64_t damaged = 0;
    uint64_t unconfirmed = 0;  // Under way when an earlier run ended.
    uint64_t write_errors = 0;
  };

  explicit Spool(std::string directory) : directory_(std::move(directory)) {}

  // Hands over what an earlier run left.
  void Restore(const Protocol& protocol, Outbox& outbox, int64_t now_ns);
  // Makes the disk hold all of `outbox` but the request that is about to be sent, if any.
  absl::Status Mirror(const Outbox& outbox, const Payload* leaving, int64_t now_ns);
  // Leaves it to the next run to count the request that was last sent.
  void LeaveUnconfirmed() { is_marked_ = false; }

  const Counts& counts() const { return counts_; }

  // Deletes the expired requests of all stores in `parent` but `kept`, and returns their number.
  // Younger ones stay, so that one start with a mistyped URL loses nothing.
  static size_t RemoveOthers(const std::string& parent, const std::set<std::string>& kept);

 private:
  std::string PathOf(uint64_t number) const;
  absl::Status MakeDirectory() const;
  absl::Status Write(const Outbox::Entry& entry, int64_t now_ns) const;
  absl::Status RemoveAllBut(const std::set<uint64_t>& numbers);
  absl::Status MarkSending(bool is_sending);

  const std::string directory_;
  std::set<uint64_t> written_;
  bool is_marked_ = false;
  Counts counts_;
};

}  // namespace everflame
