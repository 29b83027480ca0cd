#include "tests/replay/support/span_index.h"

#include <algorithm>
#include <array>
#include <cstring>

namespace everflame::replay {

void SpanIndex::Add(const pb::Span& span) {
  const uint64_t last = span.position() + span.bytes().size();
  for (uint64_t block = span.position() / kBlockBytes; block <= last / kBlockBytes; ++block) {
    by_block_[block].push_back(&span);
  }
}

SpanIndex::Found SpanIndex::ReadInBlock(int64_t now_ns, uint64_t position,
                                        std::span<uint8_t> out) const {
  const auto block = by_block_.find(position / kBlockBytes);
  if (block == by_block_.end()) return {};
  // For each byte: one of these, or else the stop that lies there.
  constexpr uint8_t kUnknown = 255;
  constexpr uint8_t kKnown = 254;
  std::array<uint8_t, kBlockBytes> states;
  std::memset(states.data(), kUnknown, out.size());
  const auto paint = [&](const pb::Span* span) {
    const uint64_t span_end = span->position() + span->bytes().size();
    const uint64_t start = std::max(position, span->position());
    if (const uint64_t end = std::min(position + out.size(), span_end); start < end) {
      std::memcpy(&out[start - position], &span->bytes()[start - span->position()], end - start);
      std::memset(&states[start - position], kKnown, end - start);
    }
    if (span->has_stop() && span_end - position < out.size()) {
      states[span_end - position] = span->stop();
    }
  };
  // The span that counts most is painted last.
  const std::vector<const pb::Span*>& spans = block->second;
  const auto later = std::ranges::upper_bound(spans, now_ns, {}, &pb::Span::now_ns);
  std::for_each(spans.rbegin(), std::make_reverse_iterator(later), paint);
  std::for_each(spans.begin(), later, paint);

  Found found;
  while (found.bytes < out.size() && states[found.bytes] == kKnown) ++found.bytes;
  if (found.bytes < out.size() && states[found.bytes] != kUnknown) found.stop = states[found.bytes];
  return found;
}

SpanIndex::Found SpanIndex::Read(int64_t now_ns, uint64_t position, std::span<uint8_t> out) const {
  size_t done = 0;
  while (done < out.size()) {
    const size_t wanted =
        std::min(out.size() - done, kBlockBytes - (position + done) % kBlockBytes);
    const Found part = ReadInBlock(now_ns, position + done, out.subspan(done, wanted));
    done += part.bytes;
    if (part.bytes < wanted) return {done, part.stop};
  }
  return {done};
}

bool SpanIndex::Knows(const pb::Span& span) const {
  const std::string& bytes = span.bytes();
  std::vector<uint8_t> known(bytes.size() + 1);
  const Found found = Read(span.now_ns(), span.position(), known);
  return found.bytes >= bytes.size() &&
         std::memcmp(known.data(), bytes.data(), bytes.size()) == 0 &&
         (!span.has_stop() || (found.bytes == bytes.size() && found.stop == span.stop()));
}

}  // namespace everflame::replay
