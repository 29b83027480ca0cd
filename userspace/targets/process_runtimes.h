#pragma once

#include "userspace/targets/process_labels.h"

namespace everflame {

// A session's loader for each type of runtime, in their order of precedence.
using RuntimeLoaders = std::vector<std::pair<const RuntimeType*, std::unique_ptr<RuntimeLoader>>>;

// The runtimes of one process.
class ProcessRuntimes {
 public:
  using List = absl::InlinedVector<Runtime*, 3>;

  ProcessRuntimes(RuntimeHost& host, const RuntimeLoaders& loaders)
      : host_(host), loaders_(loaders), by_type_(loaders.size()) {}

  // Loads those that recognise the code, unless the process has them already.
  void Offer(const MappedCode& code);
  void InheritFrom(const ProcessRuntimes& parent);

  // A copy, since a call to one can open a file and so load another.
  List all() const { return loaded_; }
  std::string_view ProgramName() const;
  // Sets the members that are about runtimes. It needs the process's name.
  void Describe(ProcessLabels& labels) const;

 private:
  void Load(size_t type);

  RuntimeHost& host_;
  const RuntimeLoaders& loaders_;
  absl::InlinedVector<std::unique_ptr<Runtime>, 3> by_type_;  // Null for those that it lacks.
  List loaded_;
};

}  // namespace everflame
