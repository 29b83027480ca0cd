#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "userspace/profile/intern_index.h"
#include "userspace/profile/profile.h"

namespace everflame {

// Fills a Profile's tables. Adding what is already there returns the id that it has.
class ProfileBuilder {
 public:
  explicit ProfileBuilder(std::vector<Profile::ValueType> types);

  // Appends a sample type, which is zero in the samples added so far. Returns its index.
  size_t AddType(Profile::ValueType type);

  // Bytes that are not UTF-8 become U+FFFD.
  Profile::StringId AddString(std::string_view text);
  Profile::Id AddMapping(const Profile::Mapping& mapping);
  Profile::Id AddFunction(const Profile::Function& function);
  Profile::Id AddLocation(const Profile::Location& location);
  // A location that is never shared, so that its lines can be rewritten in the built profile.
  Profile::Id AddDistinctLocation(const Profile::Location& location);
  // A location that is only a name.
  Profile::Id AddNamedLocation(std::string_view name, Profile::Id mapping = Profile::kNoMapping);
  // Leaf first.
  Profile::Id AddStack(std::span<const Profile::Id> locations);
  // Order does not matter. As in pprof, a label that is empty or zero is no label.
  Profile::Id AddLabels(Profile::LabelSet labels);

  // Adds to the sample with this stack and these labels. Missing values are zero. Returns its
  // index.
  Profile::Id AddSample(Profile::Id stack, Profile::Id labels, std::span<const int64_t> values);
  void AddMoments(Profile::Id sample, std::span<const Profile::Moment> moments);
  // As BoundMoments() in time/moments.h, for a recording that may go on for ever.
  void BoundMoments();

  // What has been added so far.
  const Profile& profile() const { return profile_; }

  Profile Build() &&;

 private:
  Profile profile_;
  InternIndex strings_;
  InternIndex mappings_;
  InternIndex functions_;
  InternIndex locations_;
  InternIndex stacks_;
  InternIndex label_sets_;
  InternIndex samples_;
};

}  // namespace everflame
