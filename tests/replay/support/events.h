#pragma once

#include "tests/replay/case.pb.h"
#include "userspace/kernel/cpus/mapping_events.h"
#include "userspace/kernel/record.h"

// What the kernel says, to and from its stored form.
namespace everflame::replay {

using KernelRecord = everflame::Record;

// But for the place of a probe.
void StoreRecord(const KernelRecord& from, pb::Record& to);
// The result points into `from` and `unreadable`.
KernelRecord LoadRecord(const pb::Record& from, uint64_t cookie, std::vector<uint8_t>& unreadable);

void StoreMappingEvent(const MappingEvent& from, pb::MappingEvent& to);
MappingEvent LoadMappingEvent(const pb::MappingEvent& from);

}  // namespace everflame::replay
