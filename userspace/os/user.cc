#include "userspace/os/user.h"

#include <grp.h>
#include <linux/capability.h>
#include <pwd.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstdlib>
#include <future>

#include "userspace/base/text.h"

namespace everflame {
namespace {

// To the kernel, -1 means "leave it as it is".
std::optional<uid_t> ParseAccountId(const char* text) {
  const std::optional<uid_t> id = text != nullptr ? ParseInteger<uid_t>(text) : std::nullopt;
  return id == static_cast<uid_t>(-1) ? std::nullopt : id;
}

// `find` is getpwnam_r or getpwuid_r.
template <typename Find, typename Key>
std::optional<User> FindAccount(Find find, Key key) {
  std::array<char, 16384> buffer;
  passwd entry{};
  passwd* found = nullptr;
  if (find(key, &entry, buffer.data(), buffer.size(), &found) != 0 || found == nullptr) {
    return std::nullopt;
  }
  return User{.uid = entry.pw_uid,
              .gid = entry.pw_gid,
              .name = entry.pw_name,
              .home = entry.pw_dir,
              .shell = entry.pw_shell};
}

std::vector<gid_t> GroupsOf(const User& user) {
  int count = NGROUPS_MAX;
  std::vector<gid_t> groups(count);
  getgrouplist(user.name.c_str(), user.gid, groups.data(), &count);
  return {groups.begin(), groups.begin() + std::min(count, NGROUPS_MAX)};
}

absl::StatusOr<User> NamedUser(const std::string& name) {
  std::optional<User> user = FindAccount(getpwnam_r, name.c_str());
  if (const std::optional<uid_t> uid = ParseAccountId(name.c_str()); uid && !user) {
    user = FindAccount(getpwuid_r, *uid);
  }
  if (!user) return InvalidInput("--user: there is no user '{}'; getent passwd lists them", name);
  user->groups = GroupsOf(*user);
  return *user;
}

absl::StatusOr<User> InvokingUser(const char* sudo_uid) {
  const std::optional<uid_t> uid = SudoUserId();
  if (!uid) return InvalidInput("SUDO_UID is '{}', which is no user's ID; unset it", sudo_uid);
  // A container or a chroot need not know that user.
  const User unlisted{.uid = *uid, .gid = *uid, .name = std::to_string(*uid), .home = "/"};
  const std::optional<User> listed = FindAccount(getpwuid_r, *uid);
  User user = listed.value_or(unlisted);
  if (listed) user.groups = GroupsOf(user);
  user.gid = ParseAccountId(getenv("SUDO_GID")).value_or(user.gid);
  return user;
}

}  // namespace

std::optional<uid_t> SudoUserId() { return ParseAccountId(getenv("SUDO_UID")); }

absl::StatusOr<std::optional<User>> ChooseUser(const std::optional<std::string>& name) {
  const char* sudo_uid = getenv("SUDO_UID");
  // `sudo -u postgres` sets it too.
  const bool under_sudo = geteuid() == 0 && sudo_uid != nullptr && *sudo_uid != '\0';
  if (!name && !under_sudo) return std::nullopt;
  ASSIGN_OR_RETURN(User user, name ? NamedUser(*name) : InvokingUser(sudo_uid));
  if (user.uid == 0 && geteuid() == 0) return std::nullopt;
  // Find out now whether we may.
  RETURN_IF_ERROR(RunAsUser(user, absl::OkStatus));
  return user;
}

std::string NameOfUser(uid_t uid) {
  const std::optional<User> user = FindAccount(getpwuid_r, uid);
  return user ? user->name : std::to_string(uid);
}

// The C library's wrappers would change every thread of the process.
absl::Status BecomeUser(const User& user) {
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3};
  const std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> no_capabilities{};
  const bool has_ids = geteuid() == user.uid ||
                       (syscall(SYS_setgroups, user.groups.size(), user.groups.data()) == 0 &&
                        syscall(SYS_setresgid, user.gid, user.gid, user.gid) == 0 &&
                        syscall(SYS_setresuid, user.uid, user.uid, user.uid) == 0);
  if (has_ids && syscall(SYS_capset, &header, no_capabilities.data()) == 0) return absl::OkStatus();
  const std::string reason = std::generic_category().message(errno);
  return Failure("cannot act as {} ({}); that takes CAP_SETUID and CAP_SETGID, or else --user {}",
                 user.name, reason, NameOfUser(geteuid()));
}

void SetEnvironmentOf(const User& user) {
  setenv("HOME", user.home.c_str(), 1);
  setenv("USER", user.name.c_str(), 1);
  setenv("LOGNAME", user.name.c_str(), 1);
  setenv("SHELL", user.shell.empty() ? "/bin/sh" : user.shell.c_str(), 1);
  for (const char* name :
       {"MAIL", "SUDO_COMMAND", "SUDO_GID", "SUDO_HOME", "SUDO_UID", "SUDO_USER"}) {
    unsetenv(name);
  }
  if (const char* folder = getenv("XDG_RUNTIME_DIR");
      folder != nullptr && access(folder, W_OK) != 0) {
    unsetenv("XDG_RUNTIME_DIR");
  }
}

// Rights belong to threads, and this one ends with the work.
absl::Status RunAsUser(const std::optional<User>& user, absl::FunctionRef<absl::Status()> work) {
  if (!user) return work();
  const auto become_and_work = [&] {
    RETURN_IF_ERROR(BecomeUser(*user));
    prctl(PR_SET_DUMPABLE, 0);  // New IDs reset this for the whole process, to fs.suid_dumpable.
    return work();
  };
  return std::async(std::launch::async, become_and_work).get();
}

}  // namespace everflame
