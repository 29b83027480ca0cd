#include "userspace/runtime/registry.h"

#include "userspace/runtime/go/go.h"
#include "userspace/runtime/hotspot/hotspot.h"
#include "userspace/runtime/jit/jit.h"

namespace everflame {

RuntimeTypes BuiltinRuntimes() { return {&HotSpotRuntime(), &GoRuntime(), &JitRuntime()}; }

}  // namespace everflame
