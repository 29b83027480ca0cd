#include "userspace/profile/importer.h"

#include <utility>

namespace everflame {
namespace {

constexpr Profile::Id kNotImported = ~Profile::Id{0};

template <typename Import>
Profile::Id Once(Profile::Id& imported, const Import& import) {
  if (imported == kNotImported) imported = import();
  return imported;
}

}  // namespace

ProfileImporter::ProfileImporter(const Profile& source, ProfileBuilder& builder)
    : source_(source),
      builder_(builder),
      strings_(source.strings.size(), kNotImported),
      mappings_(source.mappings.size(), kNotImported),
      functions_(source.functions.size(), kNotImported),
      locations_(source.locations.size(), kNotImported),
      stacks_(source.stacks.size(), kNotImported),
      label_sets_(source.label_sets.size(), kNotImported) {
  // pprof takes the first mapping for the main program, so it has to stay the first.
  if (!source.mappings.empty() && builder.profile().mappings.empty()) ImportMapping(0);
}

Profile::Id ProfileImporter::ImportStack(Profile::Id stack) {
  return Once(stacks_[stack], [&] {
    scratch_ = source_.stacks[stack];
    for (Profile::Id& location : scratch_) location = ImportLocation(location);
    return builder_.AddStack(scratch_);
  });
}

Profile::Id ProfileImporter::ImportLocation(Profile::Id location) {
  return Once(locations_[location], [&] {
    Profile::Location copy = source_.locations[location];
    if (copy.mapping != Profile::kNoMapping) copy.mapping = ImportMapping(copy.mapping);
    for (Profile::Line& line : copy.lines) line.function = ImportFunction(line.function);
    return builder_.AddLocation(copy);
  });
}

Profile::Id ProfileImporter::ImportLabels(Profile::Id labels) {
  return Once(label_sets_[labels], [&] {
    Profile::LabelSet copy = source_.label_sets[labels];
    for (Profile::Label& label : copy) {
      label.key = ImportString(label.key);
      label.text = ImportString(label.text);
    }
    return builder_.AddLabels(std::move(copy));
  });
}

Profile::StringId ProfileImporter::ImportString(Profile::StringId string) {
  return Once(strings_[string], [&] { return builder_.AddString(source_.strings[string]); });
}

Profile::Id ProfileImporter::ImportMapping(Profile::Id mapping) {
  return Once(mappings_[mapping], [&] {
    Profile::Mapping copy = source_.mappings[mapping];
    copy.path = ImportString(copy.path);
    copy.build_id = ImportString(copy.build_id);
    return builder_.AddMapping(copy);
  });
}

Profile::Id ProfileImporter::ImportFunction(Profile::Id function) {
  return Once(functions_[function], [&] {
    const Profile::Function& original = source_.functions[function];
    return builder_.AddFunction({.name = ImportString(original.name),
                                 .system_name = ImportString(original.system_name),
                                 .file = ImportString(original.file)});
  });
}

}  // namespace everflame
