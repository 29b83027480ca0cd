#include "userspace/cli/outputs.h"

#include <spdlog/spdlog.h>

#include <filesystem>

#include "userspace/base/text.h"
#include "userspace/os/output_file.h"
#include "userspace/profile/view/negative_values.h"

namespace everflame {
namespace {

absl::Status OnOutput(const Outputs& outputs, const std::string& path,
                      absl::FunctionRef<absl::Status()> act) {
  absl::Status status = RunAsUser(outputs.user, act);
  if (status.ok()) return status;
  if (!outputs.user) {
    return Failure("cannot write {} ({}); give -o another path", path, Message(status));
  }
  return Failure(
      "cannot write {} as {} ({}); give -o another path, or, if it takes root, add --user root",
      path, outputs.user->name, Message(status));
}

std::string RenderWithWarnings(const Profile& profile, Format format, std::string_view title,
                               const std::function<Report()>& report = {}) {
  const bool has_signs = format == Format::kPprof || format == Format::kFolded;
  if (!has_signs && HasNegativeValues(profile)) {
    const Profile increases = IncreasesOf(profile);
    spdlog::warn("{}", ToPrintable(increases.comments.front()));
    return Render(increases, format, title);
  }
  std::string content = Render(profile, format, title, report);
  if (content.empty() && !profile.samples.empty()) {
    spdlog::warn("the samples have no {}, so the folded text is empty; try another --type",
                 ToPrintable(profile.types[profile.default_type].name));
  }
  return content;
}

}  // namespace

absl::StatusOr<Outputs> PlanOutputs(const OutputFlags& flags) {
  Outputs outputs{.paths = flags.paths};
  ASSIGN_OR_RETURN(outputs.user, ChooseUser(flags.user));
  for (const std::string& path : outputs.paths) {
    RETURN_IF_ERROR(FormatOfPath(path).status());
    RETURN_IF_ERROR(OnOutput(outputs, path, [&] { return CheckOutputFile(path); }));
  }
  return outputs;
}

absl::Status WriteOutputs(const Outputs& outputs, absl::FunctionRef<std::string(Format)> render) {
  absl::Status status;
  for (const std::string& path : outputs.paths) {
    ASSIGN_OR_RETURN(const Format format, FormatOfPath(path));
    try {
      const std::string content = render(format);
      status.Update(OnOutput(outputs, path, [&] { return WriteOutputFile(path, content); }));
    } catch (const std::bad_alloc&) {
      status.Update(Failure("too little memory to write {}; narrow it with --selector", path));
    }
  }
  return status;
}

absl::Status CheckOutputs(const Outputs& outputs, const Profile& profile) {
  for (const std::string& path : outputs.paths) {
    ASSIGN_OR_RETURN(const Format format, FormatOfPath(path));
    const absl::Status status = CheckFormat(format, profile);
    if (!status.ok()) return Failure("{}: {}", ToPrintable(path), Message(status));
  }
  return absl::OkStatus();
}

absl::Status WriteOutputs(const Outputs& outputs, const Profile& profile, std::string_view title) {
  RETURN_IF_ERROR(CheckOutputs(outputs, profile));
  return WriteOutputs(outputs,
                      [&](Format format) { return RenderWithWarnings(profile, format, title); });
}

absl::Status WriteOutputs(const Outputs& outputs, const Profile& whole, const View& view,
                          std::string_view title) {
  RETURN_IF_ERROR(CheckOutputs(outputs, whole));
  ASSIGN_OR_RETURN(const ShownProfile shown, ShowView(whole, view));
  return WriteOutputs(outputs, [&](Format format) {
    return RenderWithWarnings(shown.profile, format, title, shown.report);
  });
}

absl::Status RescueProfile(const Outputs& outputs, const Profile& profile,
                           const absl::Status& failure) {
  std::error_code ignored;
  // The first may be root's own, or on the very disk that is full.
  for (const std::filesystem::path& parent :
       {std::filesystem::temp_directory_path(ignored), std::filesystem::path("/var/tmp")}) {
    std::string folder = parent / "everflame-XXXXXX";
    const auto make_folder = [&] {
      return mkdtemp(folder.data()) != nullptr ? absl::OkStatus() : failure;
    };
    if (parent.empty() || !RunAsUser(outputs.user, make_folder).ok()) continue;
    const std::string path = folder + "/profile.pb.gz";
    if (WriteOutputs({{path}, outputs.user}, profile, {}).ok()) {
      return Failure("{}; the recording is safe in {}", Message(failure), path);
    }
    rmdir(folder.c_str());
  }
  return failure;
}

}  // namespace everflame
