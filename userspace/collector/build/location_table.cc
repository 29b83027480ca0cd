#include "userspace/collector/build/location_table.h"

#include <ranges>

#include "userspace/base/text.h"
#include "userspace/binary/demangle/demangle.h"
#include "userspace/profile/names.h"
#include "userspace/unwind/file_code.h"

namespace everflame {
namespace {

constexpr std::string_view kUnnamedJitFrame = "[unnamed JIT code]";
constexpr size_t kMaxUnnamedLocations = 1 << 20;

Profile::Mapping DescribeFile(ProfileBuilder& builder, const FileCode& file) {
  Profile::Mapping mapping{.path = builder.AddString(file.path)};
  if (!file.elf) return mapping;
  // Addresses are the file's own, so that equal code in many processes is one location.
  mapping.build_id = builder.AddString(file.elf->build_id());
  for (const Elf64_Phdr& segment : file.elf->segments()) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_X) == 0) continue;
    if (mapping.limit == 0) {
      mapping.start = segment.p_vaddr;
      mapping.file_offset = segment.p_offset;
    }
    mapping.limit = segment.p_vaddr + segment.p_memsz;
  }
  return mapping;
}

}  // namespace

Profile::Id LocationTable::AddMapping(std::string_view path) {
  return builder_.AddMapping({.path = builder_.AddString(path)});
}

Profile::Id LocationTable::AddFunction(std::string_view name, std::string_view file) {
  return builder_.AddFunction({.name = builder_.AddString(name), .file = builder_.AddString(file)});
}

void LocationTable::AddFile(const Code& code, std::span<const uint64_t> positions,
                            std::span<const uint64_t> variables) {
  const auto& file = static_cast<const FileCode&>(code);
  const Profile::Id mapping = builder_.AddMapping(DescribeFile(builder_, file));
  const FileNames* names =
      file.elf ? &symbolizer_.Prepare(file.named_as(), {file.elf, file.path, file.root}, positions,
                                      variables)
               : nullptr;
  for (const uint64_t address : variables) {
    if (names != nullptr) variables_[FrameKey(&code, address)] = names->FindVariable(address);
  }
  absl::flat_hash_map<const FunctionName*, Profile::Id> functions;
  for (const uint64_t position : positions) {
    Profile::Location location{.mapping = mapping, .address = position};
    if (names == nullptr) {
      location.lines = {{AddFunction(fmt::format("{}+{:#x}", BaseName(file.path), position))}};
    } else {
      for (const auto& [name, line] : names->Find(position)) {
        const auto [function, is_new] = functions.try_emplace(name);
        if (is_new) {
          function->second =
              builder_.AddFunction({.name = builder_.AddString(name->name),
                                    .system_name = builder_.AddString(name->system_name),
                                    .file = builder_.AddString(name->file)});
        }
        location.lines.push_back({function->second, line});
      }
    }
    frames_[FrameKey(&code, position)] = builder_.AddLocation(location);
  }
}

Profile::Id LocationTable::AddUnnamed(const Frame& frame) {
  const Profile::Location location{.mapping = AddMapping(names::kJitMapping),
                                   .lines = {{AddFunction(kUnnamedJitFrame)}}};
  if (unnamed_ == nullptr || unnamed_->size() >= kMaxUnnamedLocations) {
    return builder_.AddLocation(location);
  }
  const auto [entry, is_new] = unnamed_->try_emplace(FrameKey(frame.code, frame.position));
  if (is_new) {
    entry->second = {builder_.AddDistinctLocation(location),
                     std::static_pointer_cast<const GeneratedCode>(frame.code->shared_from_this()),
                     frame.position};
  }
  return entry->second.location;
}

Profile::Id LocationTable::AddOther(const Frame& frame) {
  if (frame.code->kind() == Code::Kind::kGenerated) return AddUnnamed(frame);
  if (frame.code->kind() == Code::Kind::kNamed) {
    const auto& code = static_cast<const NamedCode&>(*frame.code);
    return builder_.AddLocation(
        {.mapping = AddMapping(code.mapping),
         .lines = {{AddFunction(code.name, code.file), static_cast<int32_t>(frame.position)}}});
  }
  // Kernel addresses would give away the kernel's random layout, so only names are kept.
  const std::string_view name = kernel_ != nullptr ? kernel_->Find(frame.position) : "";
  return builder_.AddLocation(
      {.mapping = AddMapping(names::kKernelMapping),
       .lines = {{AddFunction(name.empty() ? names::kKernelMapping : DisplayName(name))}}});
}

void LocationTable::AddAll(const RawBatch& raw) {
  std::vector<const Code*> files;
  absl::flat_hash_map<const Code*, std::vector<uint64_t>> positions;
  std::vector<Frame> others;
  const auto add = [&](const StackPtr& stack) {
    if (!stack || !stacks_.try_emplace(stack.get()).second) return;
    for (const Frame& frame : std::views::reverse(stack->frames)) {
      if (!frames_.try_emplace(FrameKey(frame.code, frame.position)).second) continue;
      if (frame.code->kind() != Code::Kind::kFile) {
        others.push_back(frame);
        continue;
      }
      if (!positions.contains(frame.code)) files.push_back(frame.code);
      positions[frame.code].push_back(frame.position);
    }
  };
  absl::flat_hash_map<const Code*, std::vector<uint64_t>> variables;
  const auto add_key = [&](const SampleKey& key) {
    add(key.user);
    add(key.kernel);
    const auto& [file, address] = key.labels.lock_variable();
    if (!file || !variables_.try_emplace(FrameKey(file.get(), address)).second) return;
    if (positions.try_emplace(file.get()).second) files.push_back(file.get());
    variables[file.get()].push_back(address);
  };
  for (const RawSample& sample : raw.samples) {
    add_key(sample.key);
    if (sample.waiter) add_key(sample.waiter->key);
  }
  for (const ProcessReport& report : raw.reports) {
    for (const LevelSample& level : report.content.levels) add(level.stack);
  }
  for (const Code* file : files) AddFile(*file, positions[file], variables[file]);
  for (const Frame& frame : others) frames_[FrameKey(frame.code, frame.position)] = AddOther(frame);

  for (auto& [stack, locations] : stacks_) {
    locations.reserve(stack->frames.size() + 1);
    for (const Frame& frame : stack->frames) {
      locations.push_back(frames_[FrameKey(frame.code, frame.position)]);
    }
    if (stack->truncated()) locations.push_back(builder_.AddNamedLocation(names::kTruncatedFrame));
  }
}

std::string_view LocationTable::NameOf(const Variable& variable) const {
  if (!variable.file) return {};
  return variables_.at(FrameKey(variable.file.get(), variable.elf_address));
}

std::span<const Profile::Id> LocationTable::Of(const StackPtr& stack) const {
  if (!stack) return {};
  return stacks_.at(stack.get());
}

}  // namespace everflame
