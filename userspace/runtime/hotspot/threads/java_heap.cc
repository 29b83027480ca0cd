#include "userspace/runtime/hotspot/threads/java_heap.h"

#include <algorithm>
#include <bit>

#include "userspace/runtime/hotspot/layout/flag_table.h"
#include "userspace/runtime/hotspot/layout/java_fields.h"

namespace everflame::hotspot {
namespace {

void AppendCodePoint(uint32_t code, std::string& text) {
  constexpr uint32_t kLeadBits[] = {0, 0xc0, 0xe0, 0xf0};
  const int following = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  text += static_cast<char>(kLeadBits[following] | code >> (6 * following));
  for (int i = following - 1; i >= 0; --i) text += static_cast<char>(0x80 | (code >> 6 * i & 0x3f));
}

uint64_t WellKnownClass(const Vm& vm, std::string_view name) {
  return vm.structs
      .Find({fmt::format("vmClasses::_klasses[static_cast<int>(vmClassID::{}_klass_knum)]", name),
             fmt::format("SystemDictionary::_well_known_klasses[SystemDictionary::{}_klass_knum]",
                         name)})
      .Read(vm.memory)
      .value_or(0);
}

// JDK 21 has two ZGCs, and calls the older one X.
uint64_t FindBadColors(const Vm& vm, bool generational) {
  const std::string z = !generational && vm.structs.SizeOf("XGlobalsForVMStructs") ? "X" : "Z";
  const std::string globals = z + "GlobalsForVMStructs::_";
  const auto instance = vm.structs.Find(globals + "instance_p").Read(vm.memory);
  return vm.structs.Find(globals + z + (generational ? "PointerLoadBadMask" : "AddressBadMask"))
      .Read(vm.memory, instance.value_or(0))
      .value_or(0);
}

}  // namespace

std::string DecodeJavaString(Bytes characters, bool is_utf16) {
  const auto is_low = [](uint32_t unit) { return unit >> 10 == 0xdc00 >> 10; };
  const auto is_high = [](uint32_t unit) { return unit >> 10 == 0xd800 >> 10; };
  std::string text;
  ByteReader reader(characters);
  while (reader.remaining() >= (is_utf16 ? 2 : 1)) {
    uint32_t code = is_utf16 ? reader.Read<uint16_t>() : reader.Read<uint8_t>();
    if (is_high(code) && is_low(ByteReader(reader).Read<uint16_t>())) {
      code = 0x10000 + ((code & 0x3ff) << 10 | (reader.Read<uint16_t>() & 0x3ff));
    }
    AppendCodePoint(is_high(code) || is_low(code) ? 0xfffd : code, text);
  }
  return text;
}

absl::StatusOr<JavaHeap> JavaHeap::Open(const Vm& vm) {
  JavaHeap heap(vm);
  RETURN_IF_ERROR(heap.FindFields());
  RETURN_IF_ERROR(heap.FindEncodings());
  return heap;
}

absl::Status JavaHeap::FindFields() {
  const Field thread_object = vm_->structs.Find("JavaThread::_threadObj");
  if (!thread_object) return Failure("this JVM does not export JavaThread::_threadObj");
  const uint64_t thread_class = WellKnownClass(*vm_, "Thread");
  if (thread_class == 0) return absl::UnavailableError("the class Thread was not found");
  string_class_ = WellKnownClass(*vm_, "String");
  FieldOffsets thread = ReadInstanceFields(*vm_, thread_class);
  FieldOffsets string = ReadInstanceFields(*vm_, string_class_);
  thread_object_offset_ = thread_object.offset;
  name_offset_ = thread["name"];
  native_thread_offset_ = thread["eetop"];
  park_blocker_offset_ = thread["parkBlocker"];
  value_offset_ = string["value"];
  if (string.contains("coder")) coder_offset_ = string["coder"];
  if (name_offset_ == 0 || native_thread_offset_ == 0 || value_offset_ == 0) {
    return Failure("the fields of the classes Thread and String were not found");
  }
  return absl::OkStatus();
}

absl::Status JavaHeap::FindEncodings() {
  const auto compression = [&](std::string_view owner, std::string_view old_member) {
    const auto read = [&](std::string_view part) {
      const Field field = vm_->structs.Find({fmt::format("{}::{}", owner, part),
                                             fmt::format("{}::{}.{}", owner, old_member, part),
                                             fmt::format("Universe::{}.{}", old_member, part)});
      return field.Read(vm_->memory).value_or(0);
    };
    return Compression{.base = read("_base"), .shift = read("_shift")};
  };
  const FlagTable flags(*vm_);
  const std::optional<bool> compressed_objects = flags.Find("UseCompressedOops");
  if (!compressed_objects) return Failure("the option UseCompressedOops was not found");
  if (*compressed_objects) objects_ = compression("CompressedOops", "_narrow_oop");
  if (flags.Find("UseCompressedClassPointers").value_or(true)) {
    classes_ = compression("CompressedKlassPointers", "_narrow_klass");
  }
  const std::optional<bool> compact_headers = flags.Find("UseCompactObjectHeaders");
  compact_headers_ = compact_headers.value_or(false);
  compact_class_shift_ = vm_->structs.Constant("markWord::klass_shift").value_or(0);
  if (compact_headers_ && (compact_class_shift_ <= 0 || compact_class_shift_ >= 64)) {
    return Failure("this JVM does not export markWord::klass_shift");
  }
  array_length_offset_ = compact_headers_ ? 8 : classes_ ? 12 : 16;
  // JVMs that know nothing of compact headers start the elements at a multiple of 8.
  array_data_offset_ = array_length_offset_ + (compact_headers.has_value() || classes_ ? 4 : 8);
  if (flags.Find("UseZGC").value_or(false)) {
    colors_in_low_bits_ =
        flags.Find("ZGenerational")
            .value_or(vm_->structs.Find("ZGlobalsForVMStructs::_ZPointerLoadShift").exists);
    bad_colors_address_ = FindBadColors(*vm_, colors_in_low_bits_);
  }
  return absl::OkStatus();
}

uint64_t JavaHeap::ReadWideReference(uint64_t slot, uint64_t& colors) const {
  const uint64_t reference = vm_->memory.Read<uint64_t>(slot).value_or(0);
  colors |= reference;
  // The older ZGC maps the heap once for each colour. In the newer one, the address begins above
  // the one bit that is set among bits 12 to 15.
  if (!colors_in_low_bits_) return reference;
  return reference >> (13 + std::countr_zero((reference >> 12) | 0x8));
}

uint64_t JavaHeap::ReadReference(uint64_t slot, uint64_t& colors) const {
  if (!objects_) return ReadWideReference(slot, colors);
  const uint32_t narrow = vm_->memory.Read<uint32_t>(slot).value_or(0);
  return narrow == 0 ? 0 : objects_->Expand(narrow);
}

bool JavaHeap::AreBad(uint64_t colors) const {
  return bad_colors_address_ != 0 &&
         (colors & vm_->memory.Read<uint64_t>(bad_colors_address_).value_or(~0UL)) != 0;
}

JavaHeap::Reference JavaHeap::ReadField(uint64_t address) const {
  uint64_t colors = 0;
  const uint64_t object = ReadReference(address, colors);
  return {object, AreBad(colors)};
}

uint64_t JavaHeap::ReadHandle(uint64_t handle) const {
  uint64_t colors = 0;
  return ReadWideReference(handle, colors);
}

uint64_t JavaHeap::DecodeClass(uint64_t word) const {
  if (!classes_) return word;
  return classes_->Expand(compact_headers_ ? word >> compact_class_shift_ : word & UINT32_MAX);
}

uint64_t JavaHeap::ClassOf(uint64_t object) const {
  return DecodeClass(vm_->memory.Read<uint64_t>(object + (compact_headers_ ? 0 : 8)).value_or(0));
}

std::optional<JavaHeap::Header> JavaHeap::ReadHeader(uint64_t object) const {
  const auto words = vm_->memory.Read<std::array<uint64_t, 2>>(object);
  if (!words) return std::nullopt;
  const auto [mark, next] = *words;
  return Header{mark, DecodeClass(compact_headers_ ? mark : next)};
}

std::optional<std::string> JavaHeap::ReadString(uint64_t string, uint64_t& colors) const {
  constexpr uint64_t kMaxBytes = 512;
  if (ClassOf(string) != string_class_) return std::nullopt;
  const uint64_t array = ReadReference(string + value_offset_, colors);
  const auto length = vm_->memory.Read<uint32_t>(array + array_length_offset_);
  const auto coder = coder_offset_ ? vm_->memory.Read<uint8_t>(string + *coder_offset_) : 1;
  if (!length || !coder || *coder > 1) return std::nullopt;
  std::vector<uint8_t> bytes(std::min(uint64_t{*length} * (coder_offset_ ? 1 : 2), kMaxBytes));
  if (!vm_->memory.ReadAll(array + array_data_offset_, bytes)) return std::nullopt;
  return DecodeJavaString(bytes, *coder == 1);
}

uint64_t JavaHeap::JavaThreadOf(uint64_t thread) const {
  return vm_->memory.Read<uint64_t>(thread + native_thread_offset_).value_or(0);
}

uint64_t JavaHeap::ReadThreadObject(uint64_t java_thread, uint64_t& slot, uint64_t& colors) const {
  // The member holds a handle from JDK 16, and the object itself before.
  const uint64_t member = java_thread + thread_object_offset_;
  for (const uint64_t each : {vm_->memory.Read<uint64_t>(member).value_or(0), member}) {
    colors = 0;
    slot = each;
    const uint64_t thread = ReadWideReference(slot, colors);
    if (JavaThreadOf(thread) == java_thread) return thread;
  }
  return 0;
}

JavaHeap::Reference JavaHeap::ReadParkBlocker(uint64_t java_thread) const {
  uint64_t slot = 0;
  uint64_t colors = 0;
  const uint64_t thread = ReadThreadObject(java_thread, slot, colors);
  if (thread == 0 || park_blocker_offset_ == 0) return {};
  const uint64_t blocker = ReadReference(thread + park_blocker_offset_, colors);
  return {blocker, AreBad(colors)};
}

std::optional<JavaHeap::Name> JavaHeap::ReadThreadName(uint64_t java_thread) const {
  uint64_t slot = 0;
  uint64_t colors = 0;
  const uint64_t thread = ReadThreadObject(java_thread, slot, colors);
  if (thread == 0) return std::nullopt;
  const uint64_t string = ReadReference(thread + name_offset_, colors);
  std::optional<std::string> text = ReadString(string, colors);
  if (!text || text->empty() || text->find('\0') != std::string::npos) return std::nullopt;
  if (bad_colors_address_ == 0) {
    return Name{.text = *std::move(text), .trail = NameTrail{java_thread, slot, thread, string}};
  }
  return Name{.text = *std::move(text), .may_be_stale = AreBad(colors)};
}

bool JavaHeap::LeadsToSameName(const NameTrail& trail) const {
  std::array<uint8_t, 256> bytes;  // The slot, then the start of the object.
  const size_t object_bytes = size_t{std::max(name_offset_, native_thread_offset_)} + 8;
  const std::array<ProcessMemory::Range, 2> ranges{{{trail.slot, 8}, {trail.thread, object_bytes}}};
  if (8 + object_bytes > bytes.size() ||
      vm_->memory.ReadRanges(ranges, bytes) != 8 + object_bytes) {
    return false;
  }
  const auto word_at = [&](size_t offset) {
    return ByteReader(Bytes(bytes).subspan(offset)).Read<uint64_t>();
  };
  const uint64_t name = word_at(8 + name_offset_);
  return word_at(0) == trail.thread && word_at(8 + native_thread_offset_) == trail.java_thread &&
         (objects_ ? objects_->Expand(name & UINT32_MAX) : name) == trail.string;
}

}  // namespace everflame::hotspot
