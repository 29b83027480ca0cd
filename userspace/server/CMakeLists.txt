pkg_check_modules(HTTPLIB REQUIRED IMPORTED_TARGET cpp-httplib)

everflame_library(server everflame::history everflame::profile everflame::render absl::time)
target_link_libraries(everflame_server PRIVATE PkgConfig::HTTPLIB spdlog::spdlog)
