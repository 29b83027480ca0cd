#pragma once

#include <cstdlib>

#include "tests/fuzz/target.h"
#include "userspace/base/files.h"

namespace everflame::fuzz {

// A file in the current directory.
class ScratchFile {
 public:
  explicit ScratchFile(std::string_view text = "") : file_(mkstemp(name_.data())) { Append(text); }
  ScratchFile(const ScratchFile&) = delete;
  ScratchFile& operator=(const ScratchFile&) = delete;
  ~ScratchFile() { unlink(name_.c_str()); }

  const std::string& name() const { return name_; }
  void Append(std::string_view text) { REQUIRE(WriteAll(file_.get(), text).ok()); }

 private:
  std::string name_ = "scratch-XXXXXX";
  Descriptor file_;
};

}  // namespace everflame::fuzz
