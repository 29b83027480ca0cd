find_package(ZLIB REQUIRED)
find_library(DEFLATE_LIBRARY libdeflate.a REQUIRED)
pkg_check_modules(RE2 REQUIRED IMPORTED_TARGET re2)
pkg_check_modules(PROTOBUF_LITE REQUIRED IMPORTED_TARGET protobuf-lite)

everflame_library(profile everflame::base absl::function_ref)
target_link_libraries(everflame_profile PRIVATE PkgConfig::PROTOBUF_LITE PkgConfig::RE2 ZLIB::ZLIB
  "${DEFLATE_LIBRARY}")
