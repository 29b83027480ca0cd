#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Sets of CPUs, each as a sorted vector of their numbers.
namespace everflame {

// Reads a list such as "0-3,6". Nothing if it is malformed or empty.
std::optional<std::vector<int>> ParseCpuList(std::string_view text);
std::string FormatCpuList(const std::vector<int>& cpus);
std::vector<int> CpusWithout(const std::vector<int>& cpus, const std::vector<int>& others);

std::vector<int> OnlineCpus();
// Offline ones too.
std::vector<int> PresentCpus();
// Those that are kept quiet by isolcpus, nohz_full or an isolated cpuset partition.
std::vector<int> IsolatedCpus();
// The online ones among `chosen`; if that is empty, all online ones that are not isolated.
std::vector<int> CpusToSample(const std::vector<int>& chosen);

}  // namespace everflame
