#include <set>

#include "userspace/base/text.h"
#include "userspace/binary/cfi/fde_index.h"
#include "userspace/binary/elf/debug_files.h"
#include "userspace/binary/go/table.h"
#include "userspace/cli/doctor/checks.h"
#include "userspace/process/mapped_file.h"
#include "userspace/runtime/registry.h"

namespace everflame {
namespace {

using Root = std::shared_ptr<const RootDirectory>;

Check CheckMappedFile(pid_t pid, const Mapping& mapping, const Root& root) {
  const std::string name(BaseName(mapping.path));
  absl::StatusOr<Descriptor> file = OpenMappedFile(pid, mapping, root.get());
  if (!file.ok()) {
    return {name, Check::Status::kWarning, Message(file.status()),
            "run as root, or grant CAP_CHECKPOINT_RESTORE and CAP_DAC_READ_SEARCH"};
  }
  const auto elf = ElfFile::Open(*std::move(file));
  if (!elf.ok()) {
    return {name, Check::Status::kWarning, Message(elf.status()) + ": its frames are file offsets"};
  }
  if (GoTable::Open(*elf)) return {.name = name, .detail = "unwound and named from Go's tables"};
  if (!FdeIndex::Open(*elf)) {
    return {name, Check::Status::kWarning, "no unwind data: stacks may be truncated here",
            "build it with -fasynchronous-unwind-tables"};
  }
  const auto has = [&](std::string_view section) {
    return (*elf)->FindSection(section) != nullptr;
  };
  if (has(".debug_info")) return {.name = name, .detail = "unwind data, symbols and DWARF"};
  if (FindDebugFile(**elf, mapping.path, root.get())) {
    return {.name = name, .detail = "unwind data, and a separate debug file"};
  }
  if (has(".symtab") || has(".gnu_debugdata"))
    return {.name = name, .detail = "unwind data and symbols"};
  return {name, Check::Status::kWarning, "complete stacks, but only exported functions have names",
          "install its debug symbols, in the container or beside Everflame"};
}

}  // namespace

std::vector<Check> CheckProcess(pid_t pid) {
  const absl::StatusOr<std::vector<Mapping>> mappings = ReadExecutableMappings(pid);
  if (!mappings.ok()) {
    return {{"process", Check::Status::kError, Message(mappings.status()),
             "run as root, or grant CAP_SYS_PTRACE"}};
  }
  Root root;
  if (auto directory = RootDirectory::Open(fmt::format("/proc/{}/root", pid)); directory.ok()) {
    root = std::make_shared<const RootDirectory>(*std::move(directory));
  }
  Checkup checkup{.pid = pid, .mappings = *mappings, .root = root.get()};
  checkup.checks.push_back(
      {.name = "process",
       .detail = fmt::format("{} has {} executable mappings", pid, mappings->size())});
  std::set<std::string> seen;
  for (const Mapping& mapping : *mappings) {
    if (mapping.has_file() && !mapping.is_shared_memory() && seen.insert(mapping.path).second) {
      checkup.checks.push_back(CheckMappedFile(pid, mapping, root));
    }
  }
  for (const RuntimeType* runtime : BuiltinRuntimes()) runtime->Examine(checkup);
  return std::move(checkup.checks);
}

}  // namespace everflame
