#pragma once

#include "userspace/targets/files/binary_cache.h"
#include "userspace/targets/process_runtimes.h"

namespace everflame {

// What the process images of one session share.
struct ImageContext {
  ImageContext(size_t max_open_files, size_t max_rule_bytes, const RuntimeTypes& runtimes,
               const RuntimeOptions& options, KernelControl& kernel)
      : binaries(max_open_files, max_rule_bytes), session{options, kernel, binaries.descriptors()} {
    for (const RuntimeType* type : runtimes) loaders.emplace_back(type, type->NewLoader(session));
  }

  BinaryCache binaries;
  RuntimeContext session;
  RuntimeLoaders loaders;
  std::shared_ptr<const Code> unnamed_code = std::make_shared<GeneratedCode>();
  size_t new_mapping_bytes = 0;  // In this batch.
};

}  // namespace everflame
