#include "userspace/kernel/cpus/cpu_list.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "userspace/base/files.h"
#include "userspace/base/text.h"

namespace everflame {
namespace {

// The kernel writes an empty line or "(null)" for no CPUs.
std::vector<int> ReadCpuList(const std::string& path) {
  return ParseCpuList(ReadFile(path, 1 << 16).value_or("")).value_or(std::vector<int>());
}

std::vector<int> ReadCpusOrAssumeAll(const std::string& path) {
  std::vector<int> cpus = ReadCpuList(path);
  if (!cpus.empty()) return cpus;
  cpus.resize(sysconf(_SC_NPROCESSORS_CONF));
  std::iota(cpus.begin(), cpus.end(), 0);
  return cpus;
}

}  // namespace

std::optional<std::vector<int>> ParseCpuList(std::string_view text) {
  std::vector<std::pair<int, int>> ranges;
  for (std::string_view range : Split(Trim(text), ',')) {
    range = Trim(range);
    const bool is_single = range.find('-') == std::string_view::npos;
    const auto first = ParseInteger<uint16_t>(TakeUntil(range, '-'));
    const auto last = is_single ? first : ParseInteger<uint16_t>(range);
    if (!first || !last || *last < *first) return std::nullopt;
    ranges.emplace_back(*first, *last);
  }
  if (ranges.empty()) return std::nullopt;
  std::ranges::sort(ranges);
  std::vector<int> cpus;
  for (const auto& [first, last] : ranges) {
    for (int cpu = cpus.empty() ? first : std::max(first, cpus.back() + 1); cpu <= last; ++cpu) {
      cpus.push_back(cpu);
    }
  }
  return cpus;
}

std::string FormatCpuList(const std::vector<int>& cpus) {
  std::string text;
  for (size_t first = 0, last = 0; first < cpus.size(); first = ++last) {
    while (last + 1 < cpus.size() && cpus[last + 1] == cpus[last] + 1) ++last;
    text += fmt::format("{}{}", text.empty() ? "" : ",", cpus[first]);
    if (last != first) text += fmt::format("-{}", cpus[last]);
  }
  return text;
}

std::vector<int> CpusWithout(const std::vector<int>& cpus, const std::vector<int>& others) {
  std::vector<int> rest;
  std::ranges::set_difference(cpus, others, std::back_inserter(rest));
  return rest;
}

std::vector<int> OnlineCpus() { return ReadCpusOrAssumeAll("/sys/devices/system/cpu/online"); }
std::vector<int> PresentCpus() { return ReadCpusOrAssumeAll("/sys/devices/system/cpu/present"); }

std::vector<int> IsolatedCpus() {
  std::set<int> cpus;
  for (const char* path : {"/sys/devices/system/cpu/isolated", "/sys/devices/system/cpu/nohz_full",
                           "/sys/fs/cgroup/cpuset.cpus.isolated"}) {
    for (const int cpu : ReadCpuList(path)) cpus.insert(cpu);
  }
  return {cpus.begin(), cpus.end()};
}

std::vector<int> CpusToSample(const std::vector<int>& chosen) {
  const std::vector<int> online = OnlineCpus();
  return CpusWithout(online, chosen.empty() ? IsolatedCpus() : CpusWithout(online, chosen));
}

}  // namespace everflame
