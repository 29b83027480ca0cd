pkg_check_modules(HTTPLIB REQUIRED IMPORTED_TARGET cpp-httplib)
find_package(OpenSSL 3 REQUIRED)
pkg_check_modules(SERVER_RE2 REQUIRED IMPORTED_TARGET re2)

everflame_library(server everflame::history everflame::net everflame::profile everflame::render absl::time)
target_link_libraries(everflame_server PRIVATE PkgConfig::HTTPLIB spdlog::spdlog)
target_link_libraries(everflame_server PRIVATE OpenSSL::SSL PkgConfig::SERVER_RE2)
