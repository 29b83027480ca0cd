#include "userspace/runtime/hotspot/jvm.h"
#include "userspace/unwind/arch/x86_64/caller_search.h"
