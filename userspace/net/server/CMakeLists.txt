find_package(Boost 1.74 REQUIRED)
find_package(OpenSSL 3 REQUIRED)
find_package(ZLIB REQUIRED)
pkg_check_modules(SERVER_RE2 REQUIRED IMPORTED_TARGET re2)

everflame_library(server everflame::net absl::time)
target_link_libraries(everflame_server PRIVATE everflame::profile Boost::headers spdlog::spdlog
  OpenSSL::SSL PkgConfig::SERVER_RE2 ZLIB::ZLIB)
# Boost.Beast takes long to compile, which a change to the rest should not have to wait for.
set_source_files_properties(http_reader.cc http_writer.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
