#pragma once

#include <set>

#include "userspace/cli/inputs.h"
#include "userspace/config/flags.h"

namespace everflame {

struct TopFlags {
  std::string file;
  CutFlags cut;
  TargetFlags target;
  std::vector<std::string> command;
  std::optional<std::string> user;
  SamplingFlags sampling;
  ViewFlags view;
  bool once = false;
  std::string duration;
  std::string interval = "1s";
  std::string show = "functions";
  std::string sort = "self";
  std::string filter;
  std::string callers;
  int rows = 40;
  std::set<std::string> given_live_options;  // The names of those that mean nothing for a file.
};

absl::StatusOr<int> RunTop(const TopFlags& flags);

}  // namespace everflame
