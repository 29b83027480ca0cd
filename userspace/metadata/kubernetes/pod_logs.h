#pragma once

#include <vector>

#include "userspace/metadata/kubernetes/pod.h"

namespace everflame {

// The pods and containers that the kubelet's file names tell of, below a directory like /var/log.
// No file is opened. The names say nothing of workloads, labels or annotations.
std::vector<Pod> PodsInLogNames(const std::string& log_directory);

}  // namespace everflame
