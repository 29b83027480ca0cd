#include "userspace/runtime/hotspot/frames/scopes.h"

#include <algorithm>

#include "userspace/runtime/hotspot/layout/compressed_reader.h"

namespace everflame::hotspot {

const Blob::ScopePoint* ScopeReader::FirstPointFrom(Blob& blob, uint64_t pc) {
  constexpr uint64_t kMaxTableBytes = 1 << 20;
  if (!blob.points) {
    const StackLayout::Nmethod& fields = layout_.nmethod;
    const uint64_t size = blob.points_end - blob.points_begin;
    std::vector<uint8_t> table(blob.kind == Blob::Kind::kCompiled && size <= kMaxTableBytes ? size
                                                                                            : 0);
    if (!table.empty()) table.resize(vm_.memory.ReadSome(blob.points_begin, table));
    std::vector<Blob::ScopePoint>& points = blob.points.emplace();
    points.reserve(table.size() / fields.pc_size);
    for (Bytes rest = table; rest.size() >= fields.pc_size; rest = rest.subspan(fields.pc_size)) {
      const Blob::ScopePoint point{static_cast<int32_t>(fields.pc_offset.In(rest)),
                                   static_cast<int32_t>(fields.pc_scope.In(rest))};
      // The table begins and ends with entries that have no scope.
      if (point.scope > 0 && (points.empty() || point.pc_offset > points.back().pc_offset)) {
        points.push_back(point);
      }
    }
    code_.Charge(blob, points.capacity() * sizeof(Blob::ScopePoint));
  }
  const auto point =
      std::ranges::lower_bound(*blob.points, static_cast<int64_t>(pc - blob.code_begin), {},
                               [](Blob::ScopePoint p) { return int64_t{p.pc_offset}; });
  return point == blob.points->end() ? nullptr : &*point;
}

bool ScopeReader::HasRecordAt(Blob& blob, uint64_t pc) {
  const Blob::ScopePoint* point = FirstPointFrom(blob, pc);
  return point != nullptr && blob.code_begin + point->pc_offset == pc;
}

// Empty unless the chain ends in the compiled method itself.
std::vector<ScopeReader::Scope> ScopeReader::ReadScopes(const Blob& blob, uint32_t offset,
                                                        bool shifted) const {
  constexpr size_t kMaxInlining = 128;
  std::vector<Scope> scopes;
  while (offset != 0) {
    std::array<uint8_t, 15> bytes;
    CompressedReader reader({bytes.data(), vm_.memory.ReadSome(blob.scopes + offset, bytes)},
                            shifted);
    const uint32_t caller = reader.ReadUnsigned();
    const uint64_t method_index = reader.ReadUnsigned();
    const int64_t bci = int64_t{reader.ReadUnsigned()} - 1;
    // A caller's scope is written before its callee's.
    if (!reader.ok() || caller >= offset || method_index == 0 || scopes.size() == kMaxInlining)
      return {};
    scopes.push_back(
        {vm_.memory.Read<uint64_t>(blob.metadata + 8 * (method_index - 1)).value_or(0), bci});
    offset = caller;
  }
  if (scopes.empty() || scopes.back().method != blob.method_address) return {};
  return scopes;
}

Blob::Inlining ScopeReader::Decode(const Blob& blob, int32_t offset) {
  std::vector<Scope> scopes = ReadScopes(blob, offset, layout_.integers_are_shifted);
  if (scopes.empty() && !encoding_confirmed_) {
    scopes = ReadScopes(blob, offset, !layout_.integers_are_shifted);
    if (!scopes.empty()) layout_.integers_are_shifted = !layout_.integers_are_shifted;
  }
  encoding_confirmed_ = encoding_confirmed_ || !scopes.empty();

  Blob::Inlining inlining;
  for (const Scope& scope : scopes) {
    const bool is_outermost = &scope == &scopes.back();
    std::shared_ptr<Method> method = is_outermost ? blob.method : methods_.FindToKeep(scope.method);
    if (!method) return {};
    // The entry of a synchronized method has index -1.
    inlining.frames.push_back(
        method->FrameAt(is_outermost ? Execution::kCompiled : Execution::kInlined,
                        std::max<int64_t>(scope.bci, 0)));
    inlining.methods.push_back(std::move(method));
  }
  return inlining;
}

bool ScopeReader::AppendFrames(Blob& blob, uint64_t pc, std::vector<Frame>& frames) {
  const Blob::ScopePoint* point = FirstPointFrom(blob, pc);
  if (point == nullptr) return false;
  const auto [known, is_new] = blob.inlinings.try_emplace(point->scope);
  Blob::Inlining& inlining = known->second;
  if (is_new) {
    blob.took_methods_ns = code_.now_ns();
    inlining = Decode(blob, point->scope);
    code_.Charge(blob, 2 * sizeof(*known) + inlining.frames.size() * 2 * sizeof(Frame));
  }
  frames.insert(frames.end(), inlining.frames.begin(), inlining.frames.end());
  return !inlining.frames.empty();
}

}  // namespace everflame::hotspot
