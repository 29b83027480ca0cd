#pragma once

#include "userspace/history/block_codec.h"
#include "userspace/history/bounded_sum.h"

namespace everflame {

// A roll-up in the making.
class RollUpSum {
 public:
  RollUpSum(const std::vector<Profile::ValueType>& types, size_t max_bytes)
      : stacks_(types, {max_bytes, max_bytes / 1024}),
        totals_(types, {max_bytes, max_bytes / 384}) {}

  void Add(BlockSection section, const Profile& profile) {
    (section == BlockSection::kStacks ? stacks_ : totals_).Add(profile);
  }

  std::string Encode() && {
    return EncodeBlock(std::move(stacks_).BuildWithinLimit(),
                       std::move(totals_).BuildWithinLimit());
  }

 private:
  BoundedSum stacks_;
  BoundedSum totals_;
};

}  // namespace everflame
