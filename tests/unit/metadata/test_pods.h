#pragma once

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <filesystem>

#include "userspace/metadata/kubernetes/pod.h"

namespace everflame {

// A pod whose UID is its name. `metadata` and `status` are further JSON members.
inline std::string PodJson(const std::string& name, const std::string& metadata = "",
                           const std::string& status = "") {
  return fmt::format(R"({{"metadata":{{"name":"{0}","uid":"{0}","namespace":"shop",)"
                     R"("creationTimestamp":"2024-05-01T00:00:00Z"{1}{2}}},"status":{{{3}}}}})",
                     name, metadata.empty() ? "" : ",", metadata, status);
}

// Of a pod that was scheduled after 1 s, started after 3 s and initialized after 6 s. The last two
// conditions changed at `minute_and_second`.
inline std::string StatusJson(bool is_ready, const std::string& minute_and_second = "00:10") {
  const auto condition = [](const char* type, bool is_true, const std::string& time) {
    return fmt::format(R"({{"type":"{}","status":"{}","lastTransitionTime":"2024-05-01T00:{}Z"}})",
                       type, is_true ? "True" : "False", time);
  };
  return fmt::format(R"("startTime":"2024-05-01T00:00:03Z","conditions":[{},{},{},{}])",
                     condition("Ready", is_ready, minute_and_second),
                     condition("Initialized", true, "00:06"),
                     condition("ContainersReady", is_ready, minute_and_second),
                     condition("PodScheduled", true, "00:01"));
}

inline Pod MakePod(const std::string& name, const std::string& metadata = "",
                   const std::string& status = "") {
  return ParsePod(PodJson(name, metadata, status), {.node_name = "node-1"}).value();
}

constexpr const char* kOptOutJson = R"("annotations":{"everflame.io/profile":"false"})";

class WithDirectory : public testing::Test {
 protected:
  WithDirectory() { EXPECT_NE(mkdtemp(directory_.data()), nullptr); }
  ~WithDirectory() override { std::filesystem::remove_all(directory_); }

  std::string directory_ = testing::TempDir() + "pods-XXXXXX";
};

}  // namespace everflame
