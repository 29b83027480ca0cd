#include "userspace/profile/codec/main_program.h"

#include <algorithm>
#include <map>

#include "userspace/base/text.h"
#include "userspace/profile/names.h"

namespace everflame {
namespace {

// In the order of how well a frame there tells whose stack it is.
enum class MappedFile : uint8_t { kNone, kCLibrary, kLibrary, kProgram };

MappedFile KindOfMappedFile(std::string_view path) {
  if (path.empty() || path.starts_with('[')) return MappedFile::kNone;
  const std::string_view name = BaseName(path);
  for (const std::string_view start : {"libc.so", "libc-2.", "libpthread", "ld-linux", "ld-musl"}) {
    if (name.starts_with(start)) return MappedFile::kCLibrary;
  }
  const bool is_library = name.ends_with(".so") || name.find(".so.") != name.npos;
  return is_library ? MappedFile::kLibrary : MappedFile::kProgram;
}

template <typename Key>
Key HeaviestKey(const std::map<Key, double>& weights) {
  return std::ranges::max_element(weights, {}, [](const auto& item) { return item.second; })->first;
}

class ProgramScale {
 public:
  explicit ProgramScale(const Profile& profile) : profile_(profile) {
    for (const Profile::Mapping& mapping : profile.mappings) {
      kinds_.push_back(KindOfMappedFile(profile.strings[mapping.path]));
    }
    for (const Profile::Stack& stack : profile.stacks) owners_.push_back(OwnerOf(stack));
  }

  void Add(const Profile::Sample& sample) {
    const auto weight = static_cast<double>(sample.values[profile_.default_type]);
    const Profile::Id owner = owners_[sample.stack];
    if (const Profile::StringId name = ProcessOf(sample); name != 0) {
      Process& process = processes_[name];
      process.weight += weight;
      if (KindOf(owner) == MappedFile::kProgram) process.files[owner] += weight;
    } else if (owner != Profile::kNoMapping) {
      programs_[{.mapping = owner}] += weight;
    }
  }

  std::optional<MainProgram> Heaviest() && {
    for (const auto& [name, process] : processes_) {
      programs_[process.files.empty() ? MainProgram{.name = name}
                                      : MainProgram{.mapping = HeaviestKey(process.files)}] +=
          process.weight;
    }
    return programs_.empty() ? std::nullopt : std::optional(HeaviestKey(programs_));
  }

 private:
  struct Process {
    double weight = 0;
    std::map<Profile::Id, double> files;
  };

  MappedFile KindOf(Profile::Id mapping) const {
    return mapping == Profile::kNoMapping ? MappedFile::kNone : kinds_[mapping];
  }

  // The outermost mapping of the best kind.
  Profile::Id OwnerOf(const Profile::Stack& stack) const {
    Profile::Id owner = Profile::kNoMapping;
    for (size_t i = stack.size(); i-- > 0 && KindOf(owner) != MappedFile::kProgram;) {
      const Profile::Id mapping = profile_.locations[stack[i]].mapping;
      if (KindOf(mapping) > KindOf(owner)) owner = mapping;
    }
    return owner;
  }

  Profile::StringId ProcessOf(const Profile::Sample& sample) const {
    for (const Profile::Label& label : profile_.label_sets[sample.labels]) {
      if (profile_.strings[label.key] == names::kProcess) return label.text;
    }
    return 0;
  }

  const Profile& profile_;
  std::vector<MappedFile> kinds_;    // By mapping.
  std::vector<Profile::Id> owners_;  // By stack.
  std::map<Profile::StringId, Process> processes_;
  std::map<MainProgram, double> programs_;
};

}  // namespace

std::optional<MainProgram> FindMainProgram(const Profile& profile) {
  if (profile.mappings.empty() || profile.default_type >= profile.types.size()) return std::nullopt;
  ProgramScale scale(profile);
  for (const Profile::Sample& sample : profile.samples) scale.Add(sample);
  return std::move(scale).Heaviest();
}

}  // namespace everflame
