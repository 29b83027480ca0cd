#include "userspace/runtime/hotspot/frames/stack_layout.h"

namespace everflame::hotspot {
namespace {

// Looks things up, and remembers the first that is missing.
class LayoutReader {
 public:
  explicit LayoutReader(const VmStructs& structs) : structs_(structs) {}

  Field Maybe(std::initializer_list<std::string_view> names) const { return structs_.Find(names); }

  Field Need(std::initializer_list<std::string_view> names) {
    const Field field = Maybe(names);
    Require(field.exists, *names.begin());
    return field;
  }

  uint64_t NeedSize(std::string_view type) {
    constexpr uint64_t kLargestType = 2048;
    const uint64_t size = structs_.SizeOf(type).value_or(0);
    Require(size > 0 && size <= kLargestType, type);
    return size;
  }

  void Require(bool present, std::string_view name) {
    if (!present && missing_.empty()) missing_ = name;
  }
  std::string_view missing() const { return missing_; }

 private:
  const VmStructs& structs_;
  std::string_view missing_;
};

StackLayout::Heaps HeapFields(LayoutReader& reader) {
  const StackLayout::Heaps heaps{
      .list = reader.Maybe({"CodeCache::_heaps"}),
      .single = reader.Maybe({"CodeCache::_heap"}),
      .list_length = reader.Need({"GrowableArrayBase::_len", "GenericGrowableArray::_len"}),
      .list_data = reader.Need({"GrowableArray<int>::_data"}),
      .memory = reader.Need({"CodeHeap::_memory"}),
      .segment_map = reader.Need({"CodeHeap::_segmap"}),
      .log2_segment_size = reader.Need({"CodeHeap::_log2_segment_size"}),
      .space_low = reader.Need({"VirtualSpace::_low"}),
      .space_high = reader.Need({"VirtualSpace::_high_boundary"}),
      .block_used = reader.Need({"HeapBlock::Header::_used"}),
      .block_size = reader.NeedSize("HeapBlock")};
  reader.Require(heaps.list || heaps.single, "CodeCache::_heaps");
  return heaps;
}

StackLayout::Blob BlobFields(LayoutReader& reader) {
  const StackLayout::Blob blob{.name = reader.Need({"CodeBlob::_name"}),
                               .size = reader.Need({"CodeBlob::_size"}),
                               .frame_words = reader.Need({"CodeBlob::_frame_size"}),
                               .code_begin = reader.Maybe({"CodeBlob::_code_begin"}),
                               .code_offset = reader.Maybe({"CodeBlob::_code_offset"}),
                               .data_offset = reader.Maybe({"CodeBlob::_data_offset"})};
  reader.Require(blob.code_begin || blob.code_offset, "CodeBlob::_code_offset");
  return blob;
}

StackLayout::Nmethod NmethodFields(LayoutReader& reader) {
  const StackLayout::Nmethod nmethod{
      .method = reader.Need({"nmethod::_method", "CompiledMethod::_method"}),
      .compile_id = reader.Need({"nmethod::_compile_id"}),
      .state = reader.Need({"nmethod::_state"}),
      .original_pc_offset = reader.Need({"nmethod::_orig_pc_offset"}),
      .verified_entry = reader.Maybe({"nmethod::_verified_entry_point"}),
      .verified_entry_offset = reader.Maybe({"nmethod::_verified_entry_offset"}),
      .deopt_entry_offset = reader.Maybe({"nmethod::_deopt_handler_entry_offset"}),
      .immutable_data = reader.Maybe({"nmethod::_immutable_data"}),
      .mutable_data = reader.Maybe({"CodeBlob::_mutable_data"}),
      .relocation_size = reader.Maybe({"CodeBlob::_relocation_size"}),
      .metadata_offset = reader.Maybe({"nmethod::_metadata_offset"}),
      .pcs_offset = reader.Need({"nmethod::_scopes_pcs_offset"}),
      .dependencies_offset = reader.Maybe({"nmethod::_dependencies_offset"}),
      .scopes_begin = reader.Maybe({"CompiledMethod::_scopes_data_begin"}),
      .scopes_offset = reader.Maybe({"nmethod::_scopes_data_offset"}),
      .pc_offset = reader.Need({"PcDesc::_pc_offset"}),
      .pc_scope = reader.Need({"PcDesc::_scope_decode_offset"}),
      .size = reader.NeedSize("nmethod"),
      .pc_size = reader.NeedSize("PcDesc")};
  reader.Require(nmethod.verified_entry || nmethod.verified_entry_offset,
                 "nmethod::_verified_entry_point");
  reader.Require(nmethod.pc_size >= 2 * sizeof(int32_t), "PcDesc");
  reader.Require(nmethod.scopes_begin || nmethod.scopes_offset, "nmethod::_scopes_data_offset");
  reader.Require(nmethod.immutable_data || nmethod.dependencies_offset,
                 "nmethod::_dependencies_offset");
  reader.Require(nmethod.metadata_offset || (nmethod.mutable_data && nmethod.relocation_size),
                 "nmethod::_metadata_offset");
  return nmethod;
}

StackLayout::Method MethodFields(LayoutReader& reader) {
  reader.Need({"Symbol::_length"});
  reader.Need({"Symbol::_body"});
  return {.const_method = reader.Need({"Method::_constMethod"}),
          .constants = reader.Need({"ConstMethod::_constants"}),
          .words = reader.Need({"ConstMethod::_constMethod_size"}),
          .flags = reader.Need({"ConstMethod::_flags._flags", "ConstMethod::_flags"}),
          .code_size = reader.Need({"ConstMethod::_code_size"}),
          .name_index = reader.Need({"ConstMethod::_name_index"}),
          .holder = reader.Need({"ConstantPool::_pool_holder"}),
          .class_name = reader.Need({"Klass::_name"}),
          .source_index_in_pool = reader.Maybe({"ConstantPool::_source_file_name_index"}),
          .source_index_in_class = reader.Maybe({"InstanceKlass::_source_file_name_index"}),
          .const_method_size = reader.NeedSize("ConstMethod"),
          .pool_size = reader.NeedSize("ConstantPool")};
}

}  // namespace

absl::StatusOr<StackLayout> StackLayout::From(const VmStructs& structs) {
  LayoutReader reader(structs);
  const StackLayout layout{
      .heaps = HeapFields(reader),
      .blob = BlobFields(reader),
      .nmethod = NmethodFields(reader),
      .method = MethodFields(reader),
      .interpreter = {.queue = reader.Need({"AbstractInterpreter::_code"}),
                      .buffer = reader.Need({"StubQueue::_stub_buffer"}),
                      .end = reader.Need({"StubQueue::_queue_end"}),
                      .codelet_size = reader.Need({"InterpreterCodelet::_size"}),
                      .codelet_description = reader.Need({"InterpreterCodelet::_description"})},
      .calls = {.return_address = reader.Need({"StubRoutines::_call_stub_return_address"}),
                .wrapper_anchor = reader.Need({"JavaCallWrapper::_anchor"}),
                .anchor_sp = reader.Need({"JavaFrameAnchor::_last_Java_sp"}),
                .anchor_pc = reader.Need({"JavaFrameAnchor::_last_Java_pc"}),
                .anchor_fp = reader.Need({"JavaFrameAnchor::_last_Java_fp"})},
      // This stream was the first new use of the shifted encoding.
      .integers_are_shifted = reader.Maybe({"InstanceKlass::_fieldinfo_stream"}).exists};
  if (!reader.missing().empty())
    return Failure("the JVM's layout tables lack {}", reader.missing());
  return layout;
}

}  // namespace everflame::hotspot
