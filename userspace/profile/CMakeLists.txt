find_package(ZLIB REQUIRED)
find_library(DEFLATE_LIBRARY libdeflate.a REQUIRED)
pkg_check_modules(RE2 REQUIRED IMPORTED_TARGET re2)
include("${PROJECT_SOURCE_DIR}/userspace/protobuf.cmake")

everflame_library(profile everflame::base absl::function_ref)
target_link_libraries(everflame_profile PRIVATE "${PROTOBUF_LIBRARY}" PkgConfig::RE2 ZLIB::ZLIB
  "${DEFLATE_LIBRARY}")
