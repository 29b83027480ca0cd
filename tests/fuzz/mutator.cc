#include "tests/fuzz/mutator.h"

#include <algorithm>
#include <map>
#include <random>

namespace everflame::fuzz {
namespace {

class InPlaceMutator {
 public:
  InPlaceMutator(std::span<uint8_t> input, const Parts& parts, unsigned seed) : random_(seed) {
    for (const std::string_view part : parts) {
      by_size_[part.size()].push_back(
          input.subspan(AsBytes(part).data() - input.data(), part.size()));
    }
  }

  void Mutate() {
    for (size_t edits = size_t{1} << Below(4); edits > 0; --edits) {
      const size_t kind = Below(4);
      if (kind == 0) LetLibFuzzerChange(PickWindow(16));
      if (kind == 1) SetExtreme(PickWindow(size_t{1} << Below(4)));
      if (kind == 2) Nudge(PickWindow(size_t{1} << Below(4)));
      if (kind == 3) CopyWord();
    }
  }

 private:
  size_t Below(size_t limit) { return random_() % limit; }

  // By size first, so that a thousand names do not crowd out one header.
  std::span<uint8_t> PickWindow(size_t width) {
    const auto& alike =
        std::next(by_size_.begin(), static_cast<int>(Below(by_size_.size())))->second;
    const std::span<uint8_t> part = alike[Below(alike.size())];
    const size_t alignment = Below(3) == 0 ? 1 : width;
    const std::span<uint8_t> rest = part.subspan(Below(part.size()) / alignment * alignment);
    return rest.first(std::min(width, rest.size()));
  }

  // It knows the values that the parser compared with.
  static void LetLibFuzzerChange(std::span<uint8_t> window) {
    LLVMFuzzerMutate(window.data(), window.size(), window.size());
  }

  void SetExtreme(std::span<uint8_t> number) {
    const uint64_t sign = uint64_t{1} << (8 * number.size() - 1);
    const uint64_t values[] = {0, 1, sign - 1, sign, ~uint64_t{0}, -Below(64), sign >> Below(64)};
    std::memcpy(number.data(), &values[Below(std::size(values))], number.size());
  }

  void Nudge(std::span<uint8_t> number) {
    uint64_t value = 0;
    std::memcpy(&value, number.data(), number.size());
    value += (Below(17) - 8) << 3 * Below(2);
    std::memcpy(number.data(), &value, number.size());
  }

  // Makes cycles, and pointers to things of the wrong type.
  void CopyWord() {
    const std::span<uint8_t> from = PickWindow(8);
    const std::span<uint8_t> to = PickWindow(8);
    std::memmove(to.data(), from.data(), std::min(from.size(), to.size()));
  }

  std::mt19937_64 random_;
  std::map<size_t, std::vector<std::span<uint8_t>>> by_size_;
};

}  // namespace

bool MutateInPlace(std::span<uint8_t> input, Parts parts, unsigned seed) {
  std::erase(parts, "");
  if (parts.empty()) return false;
  InPlaceMutator(input, parts, seed).Mutate();
  return true;
}

}  // namespace everflame::fuzz
