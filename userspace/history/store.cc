#include "userspace/history/store.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <cstdlib>

#include "userspace/history/totals.h"

namespace everflame {
namespace {

constexpr size_t kMaxBlocks = 20'000;     // Very short windows would make the list itself a burden.
constexpr int64_t kSetAsideDivisor = 10;  // Damaged files may fill this part of the disk budget.

int64_t BytesOf(const Blocks& blocks, bool on_disk) {
  int64_t bytes = 0;
  for (const Block& block : blocks) bytes += (block.file != nullptr) == on_disk ? block.bytes : 0;
  return bytes;
}

// Nothing if it can be stored as it is.
std::optional<Profile> Fit(const Profile& window, int64_t start_unix_ns, size_t max_bytes) {
  if (HeldBytes(window) <= max_bytes && window.start_unix_ns == start_unix_ns) return std::nullopt;
  BoundedSum sum(window.types, {max_bytes, max_bytes / 512});
  sum.Add(window);
  Profile profile = std::move(sum).BuildWithinLimit();
  profile.start_unix_ns = start_unix_ns;
  return profile;
}

void WarnOfClock(const Block& newest, int64_t now_unix_ns, int64_t retention_ns) {
  if (std::abs(now_unix_ns - newest.end_unix_ns) <= std::max(retention_ns, 3600 * kSecond)) return;
  spdlog::warn(
      "the history's newest window is {}, far from what the clock says now; if the clock is wrong, "
      "set it. The history is kept",
      newest.time().Text());
}

}  // namespace

absl::StatusOr<std::unique_ptr<HistoryStore>> HistoryStore::Open(HistoryOptions options,
                                                                 Moment now) {
  std::unique_ptr<HistoryStore> store(new HistoryStore(std::move(options)));
  if (!store->options_.directory.empty()) RETURN_IF_ERROR(store->Recover(now));
  return store;
}

absl::Status HistoryStore::Recover(Moment now) {
  ASSIGN_OR_RETURN(HistoryDirectory directory, HistoryDirectory::Open(options_.directory));
  ASSIGN_OR_RETURN(HistoryDirectory::Listing listing, directory.Recover());
  directory_ = std::move(directory);
  const std::lock_guard lock(mutex_);
  blocks_ = std::move(listing.blocks);
  set_aside_ = std::move(listing.set_aside);
  counts_.damaged = listing.newly_damaged;
  const std::vector<int64_t> ages_ns = AgesAtStart(blocks_, now.unix_ns);
  for (size_t i = 0; i < blocks_.size(); ++i) {
    blocks_[i].end_boot_ns = now.boot_ns - ages_ns[i];
    next_window_ = std::max(next_window_, blocks_[i].last + 1);
  }
  for (Block& block : set_aside_) {
    const auto next = std::ranges::upper_bound(blocks_, block.last, {}, &Block::first);
    block.end_boot_ns = next == blocks_.end() ? now.boot_ns : next->end_boot_ns;
    next_window_ = std::max(next_window_, block.last + 1);
  }
  if (!blocks_.empty()) WarnOfClock(blocks_.back(), now.unix_ns, options_.retention_ns);
  Expire(now.boot_ns);
  Evict(/*on_disk=*/true, options_.max_disk_bytes);
  return absl::OkStatus();
}

void HistoryStore::Append(const Profile& window, Moment now) {
  Block block{.first = next_window_, .last = next_window_, .end_boot_ns = now.boot_ns};
  ++next_window_;
  block.start_unix_ns = std::max<int64_t>(window.start_unix_ns, 1);
  block.end_unix_ns = block.start_unix_ns + std::max<int64_t>(window.duration_ns, 1);
  {
    const std::lock_guard lock(mutex_);
    Expire(now.boot_ns);
  }
  const size_t max_bytes = options_.max_window_bytes;
  Profile totals = TotalsOf(window);
  if (auto smaller = Fit(totals, block.start_unix_ns, max_bytes)) totals = *std::move(smaller);
  const std::optional<Profile> fitted = Fit(window, block.start_unix_ns, max_bytes);
  const Profile& stacks = fitted ? *fitted : window;
  Add(block, EncodeBlock(stacks, totals));
  RollUpWhatIsDue(now);

  if (!open_minute_ || !RollUpTogether(open_minute_->last, block)) {
    open_minute_.emplace(OpenMinute{.first = block.first, .sum = NewRollUp()});
  }
  open_minute_->last = block;
  open_minute_->sum.Add(BlockSection::kStacks, stacks);
  open_minute_->sum.Add(BlockSection::kTotals, totals);
}

void HistoryStore::RollUpWhatIsDue(Moment now) {
  while (true) {
    Blocks parts;  // Copies, so that the other blocks' files can be deleted meanwhile.
    {
      const std::lock_guard lock(mutex_);
      for (const Block* part : PlanRollUp(blocks_, now.boot_ns, options_.retention_ns)) {
        parts.push_back(*part);
      }
    }
    if (parts.empty() || !RollUp(std::move(parts)).ok()) return;
  }
}

void HistoryStore::Add(Block block, std::string content) {
  block.bytes = static_cast<int64_t>(content.size());
  block.in_memory = std::make_shared<const std::string>(std::move(content));
  std::unique_lock lock(mutex_);
  ++(block.windows() == 1 ? counts_.windows_stored : counts_.roll_ups);
  blocks_.insert(std::upper_bound(blocks_.begin(), blocks_.end(), block, ListedBefore), block);
  lock.unlock();
  if (directory_) WriteBacklog().IgnoreError();  // It is logged.
  lock.lock();
  Evict(/*on_disk=*/false, options_.max_memory_bytes);
}

absl::StatusOr<RollUpSum> HistoryStore::Sum(const Blocks& parts) {
  std::optional<OpenMinute> open = std::exchange(open_minute_, std::nullopt);
  if (open && open->first == parts.front().first && open->last.last == parts.back().last &&
      parts.back().last - parts.front().first + 1 == parts.size()) {
    return std::move(open->sum);
  }
  open.reset();
  RollUpSum sum = NewRollUp();
  for (const Block& part : parts) {
    for (const BlockSection section : {BlockSection::kStacks, BlockSection::kTotals}) {
      ASSIGN_OR_RETURN(const Profile profile, Read(part, section));
      sum.Add(section, profile);
    }
  }
  return sum;
}

absl::Status HistoryStore::RollUp(Blocks parts) {
  absl::StatusOr<RollUpSum> sum = Sum(parts);
  // The next plan has a damaged block's own parts in its place.
  if (!sum.ok()) return absl::IsDataLoss(sum.status()) ? absl::OkStatus() : sum.status();
  Block roll_up{.first = parts.front().first,
                .last = parts.back().last,
                .start_unix_ns = INT64_MAX,
                .end_boot_ns = INT64_MIN};
  for (const Block& part : parts) {
    roll_up.start_unix_ns = std::min(roll_up.start_unix_ns, part.start_unix_ns);
    roll_up.end_unix_ns = std::max(roll_up.end_unix_ns, part.end_unix_ns);
    roll_up.end_boot_ns = std::max(roll_up.end_boot_ns, part.end_boot_ns);
  }
  parts.clear();
  Add(roll_up, std::move(*sum).Encode());
  const std::lock_guard lock(mutex_);
  // With next to no room it is evicted at once, and making it again would never end.
  return Find(roll_up) != blocks_.end() ? absl::OkStatus() : Failure("no room for a roll-up");
}

absl::Status HistoryStore::WriteBacklog() {
  const absl::StatusOr<bool> restored = directory_->Restore();
  if (restored.value_or(true)) ForgetDeletedFiles();
  absl::Status status = restored.status();
  Blocks backlog;
  if (status.ok()) {
    const std::lock_guard lock(mutex_);
    std::ranges::copy_if(blocks_, std::back_inserter(backlog),
                         [](const Block& block) { return !block.file; });
  }
  for (const Block& block : backlog) {
    const absl::Status written = Write(block);
    status.Update(written);
    // A smaller block may fit the budget, but a failing disk is tried only once.
    if (!written.ok() && !absl::IsOutOfRange(written)) break;
  }
  if (std::exchange(writes_fail_, !status.ok()) == !status.ok()) return status;
  if (status.ok()) {
    spdlog::info("history is being written again");
  } else {
    spdlog::warn("new history is kept in memory for now: {}", Message(status));
  }
  return status;
}

void HistoryStore::ForgetDeletedFiles() {
  Blocks deleted = blocks();
  std::erase_if(deleted, [](const Block& block) { return !block.file || block.file->Exists(); });
  const std::lock_guard lock(mutex_);
  for (const Block& block : deleted) {
    if (const auto found = Find(block); found != blocks_.end()) blocks_.erase(found);
  }
  CountDeleted(deleted);
}

// A window is lost only with the last block that holds it.
void HistoryStore::CountDeleted(const Blocks& deleted) {
  const HeldWindows lost = HeldOnlyBy(deleted, blocks_);
  if (lost.count == 0) return;
  counts_.windows_lost += lost.count;
  spdlog::error("files were deleted from the data directory, and with them {}", lost.Text());
}

absl::Status HistoryStore::Flush() {
  if (!directory_) return absl::OkStatus();
  const absl::Status status = WriteBacklog();
  Blocks in_memory;
  Blocks on_disk;
  for (Block& block : blocks()) (block.file ? on_disk : in_memory).push_back(std::move(block));
  const HeldWindows lost = HeldOnlyBy(in_memory, on_disk);
  if (lost.count == 0) return absl::OkStatus();
  return absl::DataLossError(
      fmt::format("lost {}, which could not be written: {}", lost.Text(), Message(status)));
}

absl::Status HistoryStore::Write(const Block& block) {
  const int64_t bytes = HistoryDirectory::DiskBytes(block.bytes);
  absl::StatusOr<std::shared_ptr<BlockFile>> file =
      absl::OutOfRangeError(fmt::format("one file takes {} bytes; raise --max-disk", bytes));
  std::unique_lock lock(mutex_);
  if (bytes + BytesOf(set_aside_, true) <= options_.max_disk_bytes) {
    Evict(/*on_disk=*/true, options_.max_disk_bytes - bytes);
    lock.unlock();
    file = directory_->Write(block.FileName(), *block.in_memory);
    lock.lock();
  }
  if (!file.ok()) {
    ++counts_.write_errors;
    return file.status();
  }
  if (const auto written = Find(block); written != blocks_.end()) {
    written->file = *std::move(file);
    written->in_memory = nullptr;
    written->bytes = bytes;
  }
  return absl::OkStatus();
}

absl::StatusOr<Profile> HistoryStore::Read(const Block& block, BlockSection section) {
  absl::StatusOr<Profile> profile = ReadBlock(block, section);
  if (!absl::IsDataLoss(profile.status())) return profile;
  const std::lock_guard lock(mutex_);
  // Another reader may have come first, and a roll-up may have been made again since.
  if (const auto found = Find(block); found != blocks_.end() && found->file == block.file) {
    if (found->file && !found->file->Exists()) {
      blocks_.erase(found);
      CountDeleted({block});
      return profile;
    }
    spdlog::warn("setting aside {}: {}", block.FileName(), Message(profile.status()));
    ++counts_.damaged;
    if (found->file) set_aside_.emplace_back(*found).file = found->file->SetAside();
    blocks_.erase(found);
  }
  return profile;
}

Blocks::iterator HistoryStore::Find(const Block& block) {
  const auto found = std::lower_bound(blocks_.begin(), blocks_.end(), block, ListedBefore);
  return found == blocks_.end() || ListedBefore(block, *found) ? blocks_.end() : found;
}

void HistoryStore::Remove(const Block& block) {
  if (block.file) block.file->Discard();
  blocks_.erase(Find(block));
}

void HistoryStore::Expire(int64_t now_boot_ns) {
  const int64_t cutoff_boot_ns = now_boot_ns - options_.retention_ns;
  BlockChoice expired = PlanExpiry(blocks_, cutoff_boot_ns);
  counts_.expired += expired.size();
  // From the back, so that the other pointers stay good.
  for (; !expired.empty(); expired.pop_back()) Remove(*expired.back());

  int64_t excess_bytes = BytesOf(set_aside_, true) - options_.max_disk_bytes / kSetAsideDivisor;
  std::erase_if(set_aside_, [&](const Block& block) {
    if (excess_bytes <= 0 && block.end_boot_ns > cutoff_boot_ns) return false;
    excess_bytes -= block.bytes;
    block.file->Discard();
    return true;
  });
}

// Each place is decided alone: a roll-up that is only in memory must not cost the disk its parts.
void HistoryStore::Evict(bool on_disk, int64_t max_bytes) {
  int64_t bytes = BytesOf(blocks_, on_disk) + BytesOf(set_aside_, on_disk);
  while (bytes > max_bytes || blocks_.size() > kMaxBlocks) {
    BlockChoice here;
    for (const Block& block : blocks_) {
      if ((block.file != nullptr) == on_disk) here.push_back(&block);
    }
    if (here.empty() || (bytes <= max_bytes && here.size() <= kMaxBlocks)) return;
    const Block victim = PlanEviction(here);
    bytes -= victim.bytes;
    Remove(victim);
    CountEvicted(victim, on_disk);
  }
}

void HistoryStore::CountEvicted(const Block& block, bool on_disk) {
  ++(on_disk ? counts_.evicted_from_disk : counts_.evicted_from_memory);
  const HeldWindows lost = HeldOnlyBy({&block, 1}, blocks_);
  if (lost.count == 0) return;
  if (directory_ && !on_disk) {
    counts_.windows_lost += lost.count;
    spdlog::error("lost {}, which could not be written and no longer fit in memory", lost.Text());
  } else if (!std::exchange(told_of_eviction_, true)) {
    spdlog::warn(
        "the history is full, and from now on loses its oldest time before --retention is over; {}",
        on_disk ? "raise --max-disk" : "give --data-dir to keep it on disk");
  }
}

Blocks HistoryStore::blocks() const {
  const std::lock_guard lock(mutex_);
  return blocks_;
}

HistoryStats HistoryStore::stats() const {
  const std::lock_guard lock(mutex_);
  HistoryStats stats = counts_;
  stats.blocks = blocks_.size();
  stats.disk_bytes = BytesOf(blocks_, true) + BytesOf(set_aside_, true);
  stats.memory_bytes = BytesOf(blocks_, false);
  if (!blocks_.empty()) stats.oldest_unix_ns = blocks_.front().start_unix_ns;
  return stats;
}

}  // namespace everflame
