#include "userspace/cli/outputs.h"

#include <fcntl.h>

#include <filesystem>

#include "userspace/base/files.h"
#include "userspace/render/format.h"

namespace everflame {

namespace fs = std::filesystem;

absl::Status WriteOutput(const std::string& path, std::string_view content) {
  if (path == "-") return WriteAll(STDOUT_FILENO, content);
  std::error_code ignored;
  const fs::file_status status = fs::symlink_status(path, ignored);
  if (!fs::exists(status) || fs::is_regular_file(status)) return ReplaceFile(path, content);
  // A link or a pipe is to be written through, not replaced.
  const Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
  if (!file) return ErrnoFailure("cannot open {}", path);
  if (const absl::Status written = WriteAll(file.get(), content); !written.ok()) {
    return Failure("{}: {}", path, Message(written));
  }
  return absl::OkStatus();
}

absl::Status CheckOutputs(const std::vector<std::string>& paths) {
  for (const std::string& path : paths) {
    RETURN_IF_ERROR(FormatOfPath(path).status());
    if (path == "-") continue;
    std::error_code ignored;
    if (fs::is_directory(path, ignored)) return Failure("{} is a directory; give -o a file", path);
    const fs::path folder = fs::absolute(path, ignored).parent_path();
    if (access((folder / ".").c_str(), W_OK) != 0) {
      return Failure("cannot write {} ({}); give -o a path in a writable directory", path,
                     std::generic_category().message(errno));
    }
  }
  return absl::OkStatus();
}

absl::Status WriteOutputs(const Profile& profile, const std::vector<std::string>& paths,
                          std::string_view title) {
  absl::Status status;
  for (const std::string& path : paths) {
    ASSIGN_OR_RETURN(const Format format, FormatOfPath(path));
    status.Update(WriteOutput(path, Render(profile, format, title)));
  }
  return status;
}

}  // namespace everflame
