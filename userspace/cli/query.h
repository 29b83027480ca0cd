#pragma once

#include "userspace/config/flags.h"

namespace everflame {

struct QueryFlags {
  std::vector<std::string> agents;  // Each a URL or dns:NAME:PORT.
  std::string token_file;
  std::string ca_file;
  bool local = false;
  std::string from;
  std::string to;
  std::optional<std::string> capture;
  SamplingFlags sampling;
  ViewFlags view;
  OutputFlags outputs;
};

absl::StatusOr<int> RunQuery(const QueryFlags& flags);

}  // namespace everflame
