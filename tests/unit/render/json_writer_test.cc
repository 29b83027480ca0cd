#include "userspace/base/json_writer.h"

#include <gtest/gtest.h>

#include <map>
#include <vector>

namespace everflame {
namespace {

TEST(JsonWriter, WritesNestedValuesAlsoInParts) {
  JsonWriter json;
  json.Object().Member("a", std::vector{1, 2}).MemberIfAny("none", std::string()).Array("b");
  std::string text = json.Value(true).Take();
  json.Value(std::optional<int>()).Value(NAN).Value(std::map<std::string, double>{{"c", 0.5}});
  text += json.End().Object("d").End().End().Take();

  EXPECT_EQ(text, R"({"a":[1,2],"b":[true,null,null,{"c":0.5}],"d":{}})");
}

TEST(JsonWriter, EscapesWhatCouldEndAScriptOrDriveATerminal) {
  EXPECT_EQ(JsonWriter().Value("</\x1b\xc2\x9bé").Take(), R"("\u003c/\u001b\u009bé")");
  EXPECT_EQ(JsonWriter(JsonWriter::Charset::kAscii).Value("é").Take(), R"("\u00e9")");
}

}  // namespace
}  // namespace everflame
