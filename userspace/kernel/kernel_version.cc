#include "userspace/kernel/kernel_version.h"

#include <sys/utsname.h>

#include <algorithm>
#include <array>
#include <optional>

#include "userspace/base/files.h"
#include "userspace/base/text.h"

namespace everflame {
namespace {

using Version = std::array<int, 3>;

std::optional<int> TakeNumber(std::string_view& text) {
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
  text.remove_prefix(digits.size());
  return ParseInteger<int>(digits);
}

// Takes such as "6.1.27" or "6.4" from the start of the text.
std::optional<Version> TakeVersion(std::string_view& text) {
  const auto take_part = [&]() -> std::optional<int> {
    if (!text.starts_with('.')) return std::nullopt;
    text.remove_prefix(1);
    return TakeNumber(text);
  };
  const std::optional<int> series = TakeNumber(text);
  const std::optional<int> minor_number = take_part();
  if (!series || !minor_number) return std::nullopt;
  return Version{*series, *minor_number, take_part().value_or(0)};
}

// Debian and Ubuntu keep ".0" in the release, and give the true patch level elsewhere.
Version WithTruePatchLevel(Version version, const KernelIdentity& kernel) {
  if (version[2] != 0) return version;
  const std::string hints = kernel.build + " " + kernel.signature;
  for (std::string_view word : Split(hints, ' ')) {
    word.remove_prefix(word.find(':') + 1);  // A package's epoch, if it has one.
    const std::optional<Version> hint = TakeVersion(word);
    if (hint && (*hint)[0] == version[0] && (*hint)[1] == version[1]) {
      version = std::max(version, *hint);
    }
  }
  return version;
}

// From Linux 5.19, CONFIG_HARDENED_USERCOPY takes vmap_area_lock to check a copy into the ring,
// even in an interrupt that came while the lock was held. "mm: Fix copy_from_user_nofault()" ended
// that. The fix leaves no trace in BTF or kallsyms, and distributions turn the option on, so only
// the version is asked.
bool CanLockUp(const Version& version) {
  return (version >= Version{5, 19, 0} && version < Version{6, 1, 36}) ||
         (version >= Version{6, 2, 0} && version < Version{6, 3, 10});
}

// RHEL 9 stays at 5.14, and takes newer code in. The builds between 9.2 and 9.4 took it from the
// faulty versions.
bool IsRhel93(std::string_view after_version) {
  if (!after_version.starts_with('-') || after_version.find(".el9") == after_version.npos) {
    return false;
  }
  after_version.remove_prefix(1);
  const int build = TakeNumber(after_version).value_or(0);
  return build > 284 && build < 427;
}

}  // namespace

KernelIdentity IdentifyKernel() {
  utsname system{};
  uname(&system);
  return {system.release, system.version,
          std::string(Trim(ReadFile("/proc/version_signature", 4096).value_or("")))};
}

absl::Status CheckKernelIsSafe(const KernelIdentity& kernel) {
  constexpr std::string_view kBug =
      "a bug that can lock up the whole machine when a profiler reads a stack (a deadlock on "
      "vmap_area_lock in copy_from_user_nofault, with CONFIG_HARDENED_USERCOPY)";
  std::string_view rest = kernel.release;
  const std::optional<Version> stated = TakeVersion(rest);
  if (!stated) return absl::OkStatus();
  if (*stated == Version{5, 14, 0} && IsRhel93(rest)) {
    return Failure(
        "Linux {} may have {}; upgrade the kernel to that of RHEL 9.4 (5.14.0-427) or later",
        kernel.release, kBug);
  }
  const Version version = WithTruePatchLevel(*stated, kernel);
  if (!CanLockUp(version)) return absl::OkStatus();
  return Failure(
      "Linux {}.{}.{} ({}) has {}; upgrade the kernel to 6.1.36 or a later 6.1, or to 6.3.10 or "
      "later",
      version[0], version[1], version[2], kernel.release, kBug);
}

}  // namespace everflame
