#include "tests/unit/profile/test_profiles.h"
#include "userspace/profile/codec/pprof.h"

namespace everflame {
namespace {

// What pprof prints after "File:".
std::string MainBinaryOf(const Profile& profile) {
  const Profile decoded = DecodePprof(EncodeUncompressedPprof(profile)).value();
  EXPECT_EQ(Contents(decoded), Contents(profile));
  return decoded.strings[decoded.mappings.at(0).path];
}

const TestSample kAgentSample = {
    "main@/bin/everflame;read@/lib/libc.so.6", {5, 90}, {{"process", "everflame"}}};

TEST(MainBinary, IsTheProgramWithTheMostWeightInTheDefaultType) {
  Profile profile = MakeProfile(
      {kAgentSample,
       {"clone3@/lib/libc.so.6;serve@/srv/shop;zip@/lib/libz.so.1", {3, 1}, {{"process", "shop"}}},
       {"clone3@/lib/libc.so.6;zip@/lib/libz.so.1", {3, 1}, {{"process", "shop"}}}});

  EXPECT_EQ(MainBinaryOf(profile), "/srv/shop");
  profile.default_type = 1;
  EXPECT_EQ(MainBinaryOf(profile), "/bin/everflame");
}

TEST(MainBinary, HasTheNameOfAProcessWhoseOwnFileIsInNoStack) {
  const std::string stack = "clone3@/lib/libc.so.6;start@/jdk/libjvm.so;App.run@[java:compiled]";

  EXPECT_EQ(MainBinaryOf(MakeProfile({kAgentSample, {stack, {9, 0}, {{"process", "java"}}}})),
            "java");
  EXPECT_EQ(MainBinaryOf(MakeProfile({kAgentSample, {stack, {9, 0}}})), "/jdk/libjvm.so");
}

}  // namespace
}  // namespace everflame
