#include "userspace/runtime/hotspot/frames/code_cache.h"

#include <algorithm>

#include "userspace/profile/names.h"

namespace everflame::hotspot {
namespace {

Blob::Kind KindOf(std::string_view name) {
  if (name == "nmethod") return Blob::Kind::kCompiled;
  if (name == "native nmethod") return Blob::Kind::kNativeWrapper;
  if (name == "Interpreter") return Blob::Kind::kInterpreter;
  if (name == "vtable chunks" || name == "InlineCacheBuffer") return Blob::Kind::kDispatch;
  return name.ends_with(" adapters") ? Blob::Kind::kAdapter : Blob::Kind::kStub;
}

}  // namespace

bool CodeCache::AddHeap(uint64_t address) {
  const StackLayout::Heaps& fields = layout_.heaps;
  const auto read = [&](const Field& field, uint64_t object) {
    return field.Read(vm_.memory, object).value_or(0);
  };
  const Heap heap{.low = read(fields.space_low, address + fields.memory.offset),
                  .high = read(fields.space_high, address + fields.memory.offset),
                  .segment_map = read(fields.space_low, address + fields.segment_map.offset),
                  .log2_segment_size = read(fields.log2_segment_size, address)};
  if (heap.low == 0 || heap.high <= heap.low || heap.log2_segment_size > 16) return false;
  low_ = heaps_.empty() ? heap.low : std::min(low_, heap.low);
  high_ = std::max(high_, heap.high);
  heaps_.push_back(heap);
  return true;
}

bool CodeCache::LoadHeaps() {
  constexpr uint64_t kMaxHeaps = 8;
  const StackLayout::Heaps& fields = layout_.heaps;
  if (!fields.list) return AddHeap(fields.single.Read(vm_.memory).value_or(0));
  const uint64_t list = fields.list.Read(vm_.memory).value_or(0);
  const uint64_t data = fields.list_data.Read(vm_.memory, list).value_or(0);
  const uint64_t count = std::min(fields.list_length.Read(vm_.memory, list).value_or(0), kMaxHeaps);
  for (uint64_t i = 0; i < count; ++i) AddHeap(vm_.memory.Read<uint64_t>(data + 8 * i).value_or(0));
  return !heaps_.empty();
}

// The segment map has a byte for each segment: how far to go back towards the block's start.
std::optional<uint64_t> CodeCache::FindBlockStart(uint64_t pc) const {
  constexpr uint8_t kFree = 0xff;
  constexpr int kMaxReads = 64;
  const auto heap =
      std::ranges::find_if(heaps_, [&](const Heap& h) { return pc >= h.low && pc < h.high; });
  if (heap == heaps_.end()) return std::nullopt;
  std::array<uint8_t, 512> map;
  uint64_t segment = (pc - heap->low) >> heap->log2_segment_size;
  for (int reads = 0; reads < kMaxReads; ++reads) {
    const uint64_t first = segment - std::min<uint64_t>(segment, map.size() - 1);
    if (!vm_.memory.ReadAll(heap->segment_map + first, {map.data(), segment - first + 1})) break;
    while (segment >= first) {
      const uint8_t step = map.at(segment - first);
      if (step == 0) return heap->low + (segment << heap->log2_segment_size);
      if (step == kFree || step > segment) return std::nullopt;
      segment -= step;
    }
  }
  return std::nullopt;
}

const std::shared_ptr<const NamedCode>& CodeCache::NameAt(uint64_t address) {
  std::shared_ptr<const NamedCode>& name = names_[address];
  if (name) return name;
  bytes_ += 2 * sizeof(NamedCode);
  if (auto text = vm_.memory.ReadString(address, 120); text && !text->empty()) {
    name = std::make_shared<NamedCode>(names::kJavaStubMapping, *std::move(text));
  }
  return name;
}

bool CodeCache::DescribeMethod(Blob& blob, uint64_t address, Bytes header) {
  const StackLayout::Nmethod& fields = layout_.nmethod;
  // One that is not installed yet has its final compile id, but not its final tables.
  if (static_cast<int8_t>(fields.state.In(header)) < 0) return false;
  blob.method_address = fields.method.In(header);
  blob.method = methods_.FindToKeep(blob.method_address);
  blob.took_methods_ns = now_ns();
  blob.stamp.Add(address, fields.compile_id, fields.compile_id.In(header));
  blob.original_pc_offset = fields.original_pc_offset.In(header);
  blob.deopt_entry = address + fields.deopt_entry_offset.In(header);
  blob.verified_entry = fields.verified_entry
                            ? fields.verified_entry.In(header)
                            : blob.code_begin + fields.verified_entry_offset.In(header);

  const uint64_t tables = fields.immutable_data ? fields.immutable_data.In(header) : address;
  blob.scopes = fields.scopes_begin ? fields.scopes_begin.In(header)
                                    : tables + fields.scopes_offset.In(header);
  blob.points_begin = tables + fields.pcs_offset.In(header);
  blob.points_end =
      fields.immutable_data ? blob.scopes : tables + fields.dependencies_offset.In(header);
  if (!fields.metadata_offset) {
    blob.metadata = fields.mutable_data.In(header) + fields.relocation_size.In(header);
  } else {
    const uint64_t origin = fields.immutable_data ? layout_.blob.data_offset.In(header) : 0;
    blob.metadata = address + origin + fields.metadata_offset.In(header);
  }
  return blob.method != nullptr;
}

std::unique_ptr<Blob> CodeCache::Load(uint64_t block) {
  constexpr uint64_t kMaxBlobBytes = 256 << 20;
  constexpr uint64_t kMaxFrameWords = 1 << 20;
  const uint64_t block_size = layout_.heaps.block_size;
  std::vector<uint8_t> bytes(block_size + layout_.nmethod.size);
  bytes.resize(vm_.memory.ReadSome(block, bytes));
  const uint64_t used = layout_.heaps.block_used.In(bytes);
  if (used == 0 || bytes.size() < block_size) return nullptr;

  const StackLayout::Blob& fields = layout_.blob;
  const Bytes header = Bytes(bytes).subspan(block_size);
  const uint64_t address = block + block_size;
  const uint64_t size = fields.size.In(header);
  auto blob = std::make_unique<Blob>();
  blob->name = NameAt(fields.name.In(header));
  if (!blob->name || size > kMaxBlobBytes) return nullptr;
  blob->kind = KindOf(blob->name->name);
  blob->end = address + size;
  blob->code_begin =
      fields.code_begin ? fields.code_begin.In(header) : address + fields.code_offset.In(header);
  if (blob->code_begin < address) return nullptr;
  // Blobs without a frame say 0 or -1.
  if (const uint64_t words = fields.frame_words.In(header); words < kMaxFrameWords) {
    blob->frame_bytes = words * sizeof(uint64_t);
  }
  blob->stamp.checked_ns = check_.now_ns();
  blob->stamp.Add(block, layout_.heaps.block_used, used);
  blob->stamp.Add(address, fields.name, fields.name.In(header));
  if (blob->is_method() && !DescribeMethod(*blob, address, header)) return nullptr;
  return blob;
}

Blob* CodeCache::Find(uint64_t pc) {
  if (!Contains(pc)) return nullptr;
  if (const auto known = blobs_.upper_bound(pc);
      known != blobs_.end() && known->second->Contains(pc)) {
    check_.Use(known->second->stamp);
    return known->second.get();
  }
  const std::optional<uint64_t> block = FindBlockStart(pc);
  std::unique_ptr<Blob> blob = block ? Load(*block) : nullptr;
  if (!blob || !blob->Contains(pc)) return nullptr;

  for (auto old = blobs_.upper_bound(*block);
       old != blobs_.end() && old->second->code_begin < blob->end;) {
    replaced_.push_back(std::move(old->second));
    old = blobs_.erase(old);
  }
  bytes_ += blob->bytes;
  const uint64_t end = blob->end;
  return (blobs_[end] = std::move(blob)).get();
}

CallSite CodeCache::CallBefore(Blob& blob, uint64_t return_address) {
  const auto [call, is_new] = blob.calls.try_emplace(return_address - blob.code_begin);
  if (is_new) {
    Charge(blob, 2 * sizeof(*call));
    std::array<uint8_t, kCallSiteBytes> code{};
    vm_.memory.ReadAll(return_address - code.size(), code);
    call->second = DecodeCallBefore(code, return_address);
  }
  return call->second;
}

FrameShape CodeCache::ShapeAt(Blob& blob, uint64_t pc) {
  constexpr uint64_t kLongestPrologue = 128;
  // Before the verified entry, a method only checks its receiver's class.
  if (pc < blob.verified_entry) return {.depth = 0, .fp_saved = false, .in_body = false};
  const auto [shape, is_new] = blob.shapes.try_emplace(pc - blob.code_begin);
  if (is_new) {
    Charge(blob, 2 * sizeof(*shape));
    std::array<uint8_t, kShapeLookaheadBytes> code;
    const size_t size =
        vm_.memory.ReadSome(pc, {code.data(), std::min<uint64_t>(code.size(), blob.end - pc)});
    shape->second = TraceFrameShape({code.data(), size}, blob.frame_bytes,
                                    pc - blob.verified_entry < kLongestPrologue);
  }
  return shape->second;
}

void CodeCache::DropReplaced() {
  for (const auto& blob : replaced_) bytes_ -= blob->bytes;
  replaced_.clear();
}

void CodeCache::DropStale() {
  for (auto item = blobs_.begin(); item != blobs_.end();) {
    const Blob& blob = *item->second;
    // What it took from the method cache during this walk may be what broke.
    const bool stale =
        blob.stamp.broken ? check_.IsStale(blob.stamp) : blob.took_methods_ns == now_ns();
    if (stale) bytes_ -= item->second->bytes;
    item = stale ? blobs_.erase(item) : std::next(item);
  }
}

void CodeCache::Clear() {
  blobs_.clear();
  replaced_.clear();
  names_.clear();
  bytes_ = 0;
}

}  // namespace everflame::hotspot
