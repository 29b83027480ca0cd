#include "userspace/render/schema_json.h"

#include "userspace/profile/schema.h"

namespace everflame {

void WriteTypes(const std::vector<Profile::ValueType>& types, JsonWriter& json) {
  json.Objects("types", types, [](const Profile::ValueType& type, JsonWriter& each) {
    each.Member("name", type.name).Member("unit", type.unit).MemberIfAny("level", type.is_level);
  });
}

std::string SchemaJson() {
  JsonWriter json;
  json.Object();
  json.Objects("types", schema::Types(), [](const schema::SampleType& type, JsonWriter& each) {
    each.Member("name", type.name).Member("title", type.title).MemberIfAny("alias", type.alias);
    each.MemberIfAny("howToGet", type.how_to_get).MemberIfAny("events", type.events);
    each.MemberIfAny("waitType", type.wait_type);
  });
  json.Objects("states", schema::States(), [](const schema::State& state, JsonWriter& each) {
    each.Member("name", state.name).Member("title", state.title);
    each.Member("isCausedByStack", state.is_caused_by_stack());
    each.Member("isBlocked", state.is_blocked());
  });
  return json.End().Take();
}

}  // namespace everflame
