#pragma once

#include <cstddef>
#include <utility>

namespace everflame {

// A limit on the memory of many caches together. Each reports its size through a Share.
class SharedBudget {
 public:
  class Share {
   public:
    explicit Share(SharedBudget& budget) : budget_(budget) {}
    Share(const Share&) = delete;
    Share& operator=(const Share&) = delete;
    ~Share() { Set(0); }

    void Set(size_t bytes) { budget_.used_bytes_ += bytes - std::exchange(bytes_, bytes); }
    // Small caches are spared, since dropping them would free little.
    bool MustShrink() const {
      return budget_.used_bytes_ > budget_.max_bytes_ && bytes_ > budget_.max_bytes_ / 128;
    }

   private:
    SharedBudget& budget_;
    size_t bytes_ = 0;
  };

  explicit SharedBudget(size_t max_bytes) : max_bytes_(max_bytes) {}

 private:
  size_t max_bytes_;
  size_t used_bytes_ = 0;
};

}  // namespace everflame
