#pragma once

#include "userspace/metadata/kubernetes/pod_requests.h"

namespace everflame {

// The current context of a kubeconfig, with the files that it names. Errors hold no secrets.
absl::StatusOr<ApiAccess> ReadKubeconfig(const std::string& path);

// What the kubelet gives a pod: its service account's files, and the API server's address.
absl::StatusOr<ApiAccess> ReadServiceAccount(const std::string& directory,
                                             const std::map<std::string, std::string>& environment);

}  // namespace everflame
