#include "userspace/runtime/hotspot/probes/probe_points.h"

#include <algorithm>
#include <array>
#include <optional>

#include "userspace/base/arch/machine.h"
#include "userspace/binary/elf/notes.h"
#include "userspace/binary/elf/symbol_table.h"
#include "userspace/runtime/hotspot/probes/pause_log.h"
#include "userspace/runtime/hotspot/probes/probe_sites.h"

namespace everflame::hotspot {
namespace {

struct ProbedFunction {
  std::string_view prefix;  // Parameter types differ between versions.
  ProbeEvent event;
};

constexpr ProbedFunction kProbedFunctions[] = {
    {"_ZN20SafepointSynchronize3endEv", ProbeEvent::kSafepointEnd},
    {"_ZN12VM_Operation8evaluateEv", ProbeEvent::kOperationObject},
    {"_ZN20SafepointSynchronize5beginEv", ProbeEvent::kSafepointBegin},
    {"_ZN11AllocTracer27send_allocation_in_new_tlabE", ProbeEvent::kAllocation},
    {"_ZN11AllocTracer28send_allocation_outside_tlabE", ProbeEvent::kAllocation},
    {"_ZN11AllocTracer33send_allocation_in_new_tlab_eventE", ProbeEvent::kAllocation},
    {"_ZN11AllocTracer34send_allocation_outside_tlab_eventE", ProbeEvent::kAllocation},
};

// Takes a mangled name such as "_ZTV16VM_G1CollectFull".
bool IsCollectionVtable(std::string_view symbol) {
  if (!symbol.starts_with("_ZTV")) return false;
  symbol.remove_prefix(std::min(symbol.size(), symbol.find_first_not_of("0123456789", 4)));
  return symbol.starts_with("VM_") && IsCollection(symbol.substr(3));
}

ProbePoints FromSymbols(const ElfFile& libjvm) {
  constexpr uint64_t kVtableHeaderBytes = 16;
  constexpr size_t kMaxVtables = 256;
  ProbePoints points;
  std::array<std::optional<ProbePoint>, std::size(kProbedFunctions)> found;
  ForEachSymbol(libjvm, SHT_SYMTAB, [&](std::string_view name, const Elf64_Sym& symbol) {
    if (IsCollectionVtable(name) && points.collection_vtables.size() < kMaxVtables) {
      points.collection_vtables.push_back(symbol.st_value + kVtableHeaderBytes);
    }
    // A dot marks a part or a clone, such as "f.cold", whose arguments may be anywhere.
    if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || name.find('.') != name.npos) return;
    for (size_t i = 0; i < found.size(); ++i) {
      if (found[i] || !name.starts_with(kProbedFunctions[i].prefix)) continue;
      const std::optional<uint64_t> offset = FunctionProbeOffset(libjvm, symbol.st_value);
      // Early builds of JDK 8 do not pass the object before the size.
      const bool has_object = name.find("HeapWord") != name.npos;
      if (offset)
        found[i] = {kProbedFunctions[i].event, kFunctionArgumentRegisters[has_object ? 2 : 1],
                    *offset};
    }
  });
  for (const std::optional<ProbePoint>& point : found) {
    if (!point) continue;
    (point->event == ProbeEvent::kAllocation ? points.allocations : points.pauses)
        .push_back(*point);
  }
  if (points.pauses.size() != 3) points.pauses.clear();
  if (points.allocations.size() != 2) points.allocations.clear();
  return points;
}

std::vector<ProbePoint> PausesFromUsdt(const ElfFile& libjvm) {
  constexpr size_t kMaxCopies = 4;  // The compiler may have inlined a probe.
  // safepoint__end comes only after the threads have been woken, so vmops__end usually ends a
  // pause.
  constexpr ProbedFunction kProbes[] = {{"safepoint__end", ProbeEvent::kSafepointEnd},
                                        {"vmops__end", ProbeEvent::kSafepointEnd},
                                        {"vmops__begin", ProbeEvent::kOperationName},
                                        {"safepoint__begin", ProbeEvent::kSafepointBegin}};
  const std::vector<UsdtNote> notes = ReadUsdtNotes(libjvm);
  std::vector<ProbePoint> points;
  for (const auto& [name, event] : kProbes) {
    size_t copies = 0;
    for (const UsdtNote& note : notes) {
      if (note.name != name) continue;
      const std::optional<uint64_t> offset = NopProbeOffset(libjvm, note.elf_address);
      const std::optional<uint8_t> argument = FirstUsdtRegister(note.arguments);
      if (!offset || ++copies > kMaxCopies) return {};
      if (event == ProbeEvent::kOperationName && !argument) return {};
      points.push_back({event, argument.value_or(0), *offset});
    }
    if (copies == 0) return {};
  }
  return points;
}

}  // namespace

ProbePoints FindProbePoints(const ElfFile& libjvm) {
  ProbePoints points = FromSymbols(libjvm);
  if (points.pauses.empty()) {
    points.pauses = PausesFromUsdt(libjvm);
    points.pauses_from_usdt = !points.pauses.empty();
  }
  return points;
}

}  // namespace everflame::hotspot
