#pragma once

#include <string>
#include <vector>

#include "userspace/base/json_writer.h"
#include "userspace/profile/profile.h"

namespace everflame {

// The member "types": [{"name", "unit"}, ...]. A level also has "level": true.
void WriteTypes(const std::vector<Profile::ValueType>& types, JsonWriter& json);

// What a page needs of the schema. web/common/schema.js reads and describes it.
std::string SchemaJson();

}  // namespace everflame
