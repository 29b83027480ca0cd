#include "userspace/cli/convert.h"

#include <spdlog/spdlog.h>

#include "userspace/base/text.h"
#include "userspace/cli/inputs.h"
#include "userspace/cli/outputs.h"
#include "userspace/profile/merge.h"

namespace everflame {
namespace {

absl::StatusOr<Profile> LoadMerged(const std::vector<std::string>& paths) {
  if (paths.size() == 1) return LoadInput(paths[0]);
  ProfileMerger merger;
  for (const std::string& path : paths) {
    ASSIGN_OR_RETURN(const Profile profile, LoadInput(path));
    if (const absl::Status status = merger.Add(profile); !status.ok()) {
      return Failure("{}: {}", path, Message(status));
    }
  }
  return std::move(merger).Build();
}

}  // namespace

absl::StatusOr<int> RunConvert(const ConvertFlags& flags) {
  ASSIGN_OR_RETURN(const View view, ParseView(flags.view));
  RETURN_IF_ERROR(CheckOutputs(flags.outputs));
  ASSIGN_OR_RETURN(const Profile merged, LoadMerged(flags.inputs));
  ASSIGN_OR_RETURN(const Profile profile, ApplyView(merged, view));
  if (profile.samples.empty() && !merged.samples.empty()) {
    spdlog::warn("no sample matches the selector");
  }
  RETURN_IF_ERROR(WriteOutputs(profile, flags.outputs, BaseName(flags.inputs[0])));
  return 0;
}

}  // namespace everflame
