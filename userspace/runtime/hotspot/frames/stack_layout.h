#pragma once

#include "userspace/runtime/hotspot/layout/vm_structs.h"

namespace everflame::hotspot {

// The fields that walking and symbolizing Java frames needs, looked up once. Where HotSpot has
// moved a thing, each of its homes is here and only one exists.
struct StackLayout {
  // Fails with the name of the first field that is missing.
  static absl::StatusOr<StackLayout> From(const VmStructs& structs);

  struct Heaps {
    Field list, single, list_length, list_data;
    Field memory, segment_map, log2_segment_size, space_low, space_high;
    Field block_used;
    uint64_t block_size = 0;
  } heaps;

  struct Blob {
    Field name, size, frame_words, code_begin, code_offset, data_offset;
  } blob;

  struct Nmethod {
    Field method, compile_id, state, original_pc_offset, verified_entry, verified_entry_offset;
    Field deopt_entry_offset;  // From JDK 26.
    Field immutable_data, mutable_data, relocation_size, metadata_offset;
    Field pcs_offset, dependencies_offset, scopes_begin, scopes_offset;
    Field pc_offset, pc_scope;
    uint64_t size = 0;
    uint64_t pc_size = 0;
  } nmethod;

  struct Method {
    Field const_method, constants, words, flags, code_size, name_index;
    Field holder, class_name, source_index_in_pool, source_index_in_class;
    uint64_t const_method_size = 0;
    uint64_t pool_size = 0;
  } method;

  struct Interpreter {
    Field queue, buffer, end, codelet_size, codelet_description;
  } interpreter;

  struct Calls {
    Field return_address, wrapper_anchor, anchor_sp, anchor_pc, anchor_fp;
  } calls;

  // A first guess, which the first compiled frame confirms or corrects.
  bool integers_are_shifted = false;
};

}  // namespace everflame::hotspot
